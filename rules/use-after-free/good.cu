int main() {
    float *sums;
    cudaMalloc(&sums, 1024);
    for (int pass = 0; pass < 3; pass++) {
        cudaMemset(sums, 0, 1024);
    }
    cudaFree(sums);
}
