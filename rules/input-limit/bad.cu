__global__ void scale(float *cells, int rows) {
    for (int row = blockIdx.y * 4 + threadIdx.y; row < rows; row += gridDim.y * 4)
        cells[size_t(row) * 32 + threadIdx.x] *= 2;
}

void tall(float *cells, int rows) {
    scale<<<dim3(1, (rows + 3) / 4), dim3(32, 4)>>>(cells, rows);  // expect: note input-limit "once `rows` passes 262,140"
}

__global__ void clear(float *cells, int width) { cells[size_t(blockIdx.x) * width + threadIdx.x] = 0; }

void wide(float *cells, int width) {
    clear<<<8, width>>>(cells, width);  // expect: warning input-limit "once `width` passes 1,024"
}
