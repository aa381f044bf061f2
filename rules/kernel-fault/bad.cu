__global__ void halve(float *values, float *norms) {
    values[threadIdx.x] /= 2;
    norms[threadIdx.x] = fabsf(values[threadIdx.x]);
}

int main() {
    float *values, *norms;
    cudaMalloc(&values, 1024);
    cudaMalloc(&norms, 1024);
    halve<<<1, 256>>>(values, nullptr);  // expect: error kernel-fault "`norms`, which is null"
    cudaDeviceSynchronize();
    cudaFree(values);
    cudaFree(norms);
}
