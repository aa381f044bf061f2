// ptxlint-test: --warn unchecked-cuda-call
int main() {
    float *values;
    cudaMalloc(&values, 1024);  // expect: warning unchecked-cuda-call
}
