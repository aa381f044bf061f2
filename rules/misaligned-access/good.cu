__global__ void clear(float4 *values) { values[threadIdx.x] = make_float4(0, 0, 0, 0); }

int main() {
    float *pool;
    cudaMalloc(&pool, 4096);
    clear<<<1, 32>>>((float4 *)(pool + 8));
}
