__global__ void scratch() { free(malloc(64)); }

int main() {
    scratch<<<1, 32>>>();
    cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20);  // expect: error heap-limit-too-late
}
