__global__ void grow(float **rows) {
    float *row = new float[4096];
    if (!row) __trap();
    rows[blockIdx.x * blockDim.x + threadIdx.x] = row;
}

int main() {
    float **rows;
    cudaMalloc(&rows, 4096 * sizeof(float *));
    grow<<<16, 256>>>(rows);  // expect: error device-heap-exhausted
}
