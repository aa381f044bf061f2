int main() {
    float *sums;
    cudaMalloc(&sums, 1024);
    cudaDeviceReset();
    cudaFree(sums);  // expect: error use-after-reset
}
