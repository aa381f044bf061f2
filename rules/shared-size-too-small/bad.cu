__global__ void reverse(float *values) {
    extern __shared__ float staged[];
    staged[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

void run(float *values) {
    reverse<<<1, 512, 512>>>(values);  // expect: error shared-size-too-small
}
