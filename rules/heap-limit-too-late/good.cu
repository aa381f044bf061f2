__global__ void scratch() { free(malloc(64)); }

int main() {
    cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20);
    scratch<<<1, 32>>>();
}
