__global__ void pad(float *cells) { cells[size_t(blockIdx.x) * 256 + threadIdx.x] = 0; }

void rounded_down(float *cells, size_t count) {
    pad<<<count / 256, 256>>>(cells);  // expect: note input-limit "while `count` is below 256"
}
