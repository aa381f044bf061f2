// ptxlint-test: --warn unchecked-cuda-call
int main() {
    float *values;
    if (cudaMalloc(&values, 1024) != cudaSuccess) return 1;
}
