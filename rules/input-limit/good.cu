// ptxlint-test: --deny input-limit
__global__ void scale(float *cells, int rows) {
    for (int row = blockIdx.y * 4 + threadIdx.y; row < rows; row += gridDim.y * 4)
        cells[size_t(row) * 32 + threadIdx.x] *= 2;
}

void capped(float *cells, int rows) {
    scale<<<dim3(1, min((rows + 3) / 4, 65535)), dim3(32, 4)>>>(cells, rows);
}

void checked(float *cells, int rows) {
    assert(rows <= 200000);
    scale<<<dim3(1, (rows + 3) / 4), dim3(32, 4)>>>(cells, rows);
}

void handed_on(float *cells, dim3 grid, dim3 block) { scale<<<grid, block>>>(cells, 4); }
