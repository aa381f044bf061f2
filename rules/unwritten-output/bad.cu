__global__ void reach(const float *depth, int *radius, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    if (depth[i] < 1) {
        radius[i] = 0;
        return;
    }
    if (depth[i] > 100) return;
    radius[i] = 100 / depth[i];
}

int *project(const float *depth) {
    int *radius;
    cudaMalloc(&radius, 1000 * sizeof(int));
    reach<<<4, 256>>>(depth, radius, 1000);  // expect: warning unwritten-output "can leave without"
    return radius;
}

__global__ void count_up(int *cells, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) cells[i] = i;
}

void fetch(int *result) {
    int *cells;
    cudaMalloc(&cells, 1000 * sizeof(int));
    count_up<<<1000 / 256, 256>>>(cells, 1000);  // expect: warning unwritten-output "last 928 bytes"
    cudaMemcpy(result, cells, 1000 * sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(cells);
}
