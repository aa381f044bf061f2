// Kernels that ptxas slows down with no more than a line of information, and their twins.
#include <cstdint>

__device__ void product(float *d, uint64_t a, uint64_t b)
{
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, %4, %5, 1, 1, 1, 0, 0;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(a), "l"(b));
}

template <int PRODUCTS, bool SCALES> __device__ void accumulate(float4 *out, uint64_t a, uint64_t b, int n)
{
    float d[4] = {};
    for (int i = 0; i < n; i++) {
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        product(d, a, b);
        if (SCALES) d[0] *= out[256 + i].x;
        if (PRODUCTS > 1) product(d, a + 2, b + 2);
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    }
    atomicAdd(&out->x, d[0] + d[1] + d[2] + d[3]);
}

extern "C" __global__ void pipelined(float4 *out, uint64_t a, uint64_t b, int n) { accumulate<2, false>(out, a, b, n); }
extern "C" __global__ void one_at_a_time(float4 *out, uint64_t a, uint64_t b, int n) { accumulate<1, false>(out, a, b, n); }
extern "C" __global__ void serialized(float4 *out, uint64_t a, uint64_t b, int n) { accumulate<2, true>(out, a, b, n); }

__device__ void specialise(float *out)
{
    extern __shared__ float stage[];
    if (threadIdx.x < 128)
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    else
        asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    stage[threadIdx.x] = threadIdx.x;
    __syncthreads();
    atomicAdd(out, stage[threadIdx.x ^ 1]);
}

extern "C" __global__ void __launch_bounds__(384) ignored(float *out) { specialise(out); }
extern "C" __global__ void __launch_bounds__(384, 1) traded(float *out) { specialise(out); }
