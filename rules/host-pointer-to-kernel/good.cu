__global__ void clear(float *values) { values[threadIdx.x] = 0.0f; }

int main() {
    float *values;
    cudaMallocManaged(&values, 1024);
    clear<<<1, 256>>>(values);
}
