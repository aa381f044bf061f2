int main() {
    float *sums;
    cudaMalloc(&sums, 1024);
    cudaFree(sums);
    cudaDeviceReset();
}
