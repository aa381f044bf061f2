// Three kernels, each before and after following the advice of `ptxlint annotate`.
#include <cstdio>

extern "C" __global__ void transpose_naive(const float *in, float *out, int n)
{
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8)
        out[x * n + y + j] = in[(y + j) * n + x];
}

template <int ROW> __device__ void through_tile(const float *in, float *out, int n)
{
    __shared__ float tile[32][ROW];
    int x = blockIdx.x * 32, y = blockIdx.y * 32;
    for (int j = threadIdx.y; j < 32; j += 8)
        tile[j][threadIdx.x] = in[(y + j) * n + x + threadIdx.x];
    __syncthreads();
    for (int j = threadIdx.y; j < 32; j += 8)
        out[(x + j) * n + y + threadIdx.x] = tile[threadIdx.x][j];
}

extern "C" __global__ void transpose_tiled(const float *in, float *out, int n) { through_tile<32>(in, out, n); }
extern "C" __global__ void transpose_padded(const float *in, float *out, int n) { through_tile<33>(in, out, n); }

extern "C" __global__ void reduce_strided(const float *in, float *out)
{
    __shared__ float part[512];
    int t = threadIdx.x;
    part[t] = in[blockIdx.x * 512 + t];
    for (int step = 1; step < 512; step *= 2) {
        __syncthreads();
        int i = 2 * step * t;
        if (i < 512) part[i] += part[i + step];
    }
    if (t == 0) out[blockIdx.x] = part[0];
}

extern "C" __global__ void reduce_adjacent(const float *in, float *out)
{
    __shared__ float part[512];
    int t = threadIdx.x;
    part[t] = in[blockIdx.x * 512 + t];
    for (int step = 256; step > 0; step /= 2) {
        __syncthreads();
        if (t < step) part[t] += part[t + step];
    }
    if (t == 0) out[blockIdx.x] = part[0];
}

// `a` is stored transposed. Each of 256 threads owns 8 x 8 cells of a 128 x 128 tile.
__device__ __forceinline__ void gemm(const float *a, const float *b, float *c, int n)
{
    __shared__ float as[8][128], bs[8][128];
    int tx = threadIdx.x % 16, ty = threadIdx.x / 16;
    float sum[8][8] = {};
    for (int p = 0; p < n; p += 8) {
        for (int i = threadIdx.x; i < 1024; i += 256) {
            as[i / 128][i % 128] = a[(p + i / 128) * n + blockIdx.y * 128 + i % 128];
            bs[i / 128][i % 128] = b[(p + i / 128) * n + blockIdx.x * 128 + i % 128];
        }
        __syncthreads();
#pragma unroll 2
        for (int k = 0; k < 8; k++)
            for (int i = 0; i < 8; i++)
                for (int j = 0; j < 8; j++)
                    sum[i][j] += as[k][ty + 16 * i] * bs[k][tx + 16 * j];
        __syncthreads();
    }
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j++)
            c[(blockIdx.y * 128 + ty + 16 * i) * n + blockIdx.x * 128 + tx + 16 * j] = sum[i][j];
}

extern "C" __global__ void __launch_bounds__(256, 4) gemm_capped(const float *a, const float *b, float *c, int n) { gemm(a, b, c, n); }
extern "C" __global__ void __launch_bounds__(256, 2) gemm_relaxed(const float *a, const float *b, float *c, int n) { gemm(a, b, c, n); }

template <typename Launch> void time(const char *name, Launch launch)
{
    const int rounds = 20;
    cudaEvent_t start, stop;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    launch();
    cudaEventRecord(start);
    for (int round = 0; round < rounds; round++) launch();
    cudaEventRecord(stop);
    cudaEventSynchronize(stop);
    float ms = 0;
    cudaEventElapsedTime(&ms, start, stop);
    printf("%s\t%.3f ms\t%s\n", name, ms / rounds, cudaGetErrorName(cudaGetLastError()));
}

int main()
{
    const int n = 8192, m = 4096;
    float *a, *b, *c;
    for (float **buffer : {&a, &b, &c}) {
        cudaMalloc(buffer, sizeof(float) * n * n);
        cudaMemset(*buffer, 0, sizeof(float) * n * n);
    }
    dim3 tiles(n / 32, n / 32), rows(32, 8), squares(m / 128, m / 128);
    time("transpose_naive", [&] { transpose_naive<<<tiles, rows>>>(a, b, n); });
    time("transpose_tiled", [&] { transpose_tiled<<<tiles, rows>>>(a, b, n); });
    time("transpose_padded", [&] { transpose_padded<<<tiles, rows>>>(a, b, n); });
    time("reduce_strided", [&] { reduce_strided<<<n * n / 512, 512>>>(a, b); });
    time("reduce_adjacent", [&] { reduce_adjacent<<<n * n / 512, 512>>>(a, b); });
    time("gemm_capped", [&] { gemm_capped<<<squares, 256>>>(a, b, c, m); });
    time("gemm_relaxed", [&] { gemm_relaxed<<<squares, 256>>>(a, b, c, m); });
    for (float *buffer : {a, b, c}) cudaFree(buffer);
}
