// A block reduction whose barrier is misplaced, and a filter that its launch bounds make spill.

__global__ void total(const float *in, float *out)
{
    extern __shared__ float part[];
    part[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
    __syncthreads();
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) {
            part[threadIdx.x] += part[threadIdx.x + half];
            __syncthreads();
        }
    }
    if (threadIdx.x == 0) out[blockIdx.x] = part[0];
}

constexpr int TAPS = 48;

__global__ void __launch_bounds__(1024, 2) smooth(float *data, int rounds)
{
    float taps[TAPS];
    for (int k = 0; k < TAPS; k++) taps[k] = data[k * 1024 + threadIdx.x];
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int k = 0; k < TAPS; k++) taps[k] = fmaf(taps[(k + 5) % TAPS], taps[(k + 17) % TAPS], taps[k]);
    }
    for (int k = 0; k < TAPS; k++) data[k * 1024 + threadIdx.x] = taps[k];
}
