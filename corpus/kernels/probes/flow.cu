// Each kernel's name ends with the findings that it must get.
#define KERNEL extern "C" __global__ void
#define APART __device__ __noinline__

APART void exchange(float *data) { data[threadIdx.x] = 0; __syncthreads(); }

KERNEL branch_divergent(float *x) { if (threadIdx.x < 16) { x[0] = 1; __syncthreads(); } x[threadIdx.x] += 2; }
KERNEL callee_divergent(float *x) { if (threadIdx.x % 2) exchange(x); x[threadIdx.x] += 2; }
KERNEL data_divergent(float *x) { if (x[threadIdx.x] > 0) { x[0] = 1; __syncthreads(); } x[threadIdx.x] += 2; }

KERNEL both_sides_divergent(float *x, float *y)
{
    if (threadIdx.x < 16) { x[0] = 1; __syncthreads(); x[1] = y[2]; }
    else { atomicAdd(y, 1.0f); __syncthreads(); atomicAdd(y + 3, x[0]); }
}

KERNEL guard_returns(float *x, int n) { if (threadIdx.x >= n) return; exchange(x); x[threadIdx.x] += 2; }
KERNEL by_block(float *x) { if (blockIdx.x < 4) exchange(x); x[threadIdx.x] += 2; }
KERNEL by_warp(float *x) { if (threadIdx.x < 32) { x[0] = 1; __syncwarp(); } x[threadIdx.x] += 2; }
KERNEL by_count(float *x) { if (threadIdx.x < 64) asm volatile("bar.sync 1, 64;"); x[threadIdx.x] += 2; }
KERNEL by_vote(float *x) { while (__syncthreads_or(x[threadIdx.x] > 1)) x[threadIdx.x] /= 2; x[0] = 0; }

KERNEL after_the_branch(float *x, int n)
{
    for (int half = n; half > 0; half /= 2) {
        if (threadIdx.x < half) x[threadIdx.x] += x[threadIdx.x + half];
        __syncthreads();
    }
    if (threadIdx.x == 0) x[n] = x[0];
}

KERNEL product_promoted(float *x) { x[threadIdx.x] *= 0.3; }
KERNEL reciprocal_promoted(float *x) { x[0] = 1.0 / (x[1] * x[1] + 0.01); }
KERNEL all_float(float *x) { x[0] = sinf(x[1]) * 0.3f + powf(x[2], 1.5f); }
KERNEL keeps_doubles(float *x, double *y) { y[0] = x[0] * 0.3; }

KERNEL double_accumulator(float *x, int n)
{
    double sum = 0;
    for (int i = 0; i < n; i++) sum += x[i];
    x[0] = sum * 0.3;
}

KERNEL histogram_indexed(int *x, int n)
{
    int bins[64] = {};
    for (int i = 0; i < n; i++) bins[x[i] & 63]++;
    x[0] = bins[x[1] & 63];
}

KERNEL unrolled_array(int *x)
{
    int values[32];
#pragma unroll
    for (int i = 0; i < 32; i++) values[i] = x[i];
#pragma unroll
    for (int i = 0; i < 32; i++) x[i] = values[31 - i];
}

APART int depth(const int *next, int node) { return node < 0 ? 0 : 1 + max(depth(next, next[2 * node]), depth(next, next[2 * node + 1])); }
KERNEL tree_recursive(int *x) { x[0] = depth(x, 1); }
