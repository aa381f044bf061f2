__global__ void clear(float *values) { values[threadIdx.x] = 0.0f; }

int main() {
    float *values = (float *)malloc(1024);
    clear<<<1, 256>>>(values);  // expect: warning host-pointer-to-kernel
}
