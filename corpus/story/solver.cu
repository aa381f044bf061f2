// A small solver whose `relax` already spills: its launch bounds leave it 32 registers.

template <int Terms>
__device__ float mix(const float* in, int steps) {
    float term[Terms];
#pragma unroll
    for (int i = 0; i < Terms; ++i) term[i] = in[threadIdx.x + i * blockDim.x];
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int i = 0; i < Terms; ++i) term[i] = term[i] * term[(i + 1) % Terms] + 0.5f;
    }
    float sum = 0;
#pragma unroll
    for (int i = 0; i < Terms; ++i) sum += term[i];
    return sum;
}

namespace {
__global__ void __launch_bounds__(1024, 2) relax(float* field, int steps) {
    field[threadIdx.x] = mix<40>(field, steps);
}
}  // namespace

__global__ void __launch_bounds__(1024, 2) smooth(float* field, int steps) {
    field[threadIdx.x] = mix<8>(field, steps);
}

void advance(float* field, int steps) {
    relax<<<1, 1024>>>(field, steps);
    smooth<<<1, 1024>>>(field, steps);
}
