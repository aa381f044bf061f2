__global__ void grow(float **rows) {
    float *row = new float[4096];
    if (!row) __trap();
    rows[blockIdx.x * blockDim.x + threadIdx.x] = row;
}

int main() {
    float **rows;
    cudaMalloc(&rows, 4096 * sizeof(float *));
    cudaDeviceSetLimit(cudaLimitMallocHeapSize, 128 << 20);
    grow<<<16, 256>>>(rows);
}
