#include <cstdio>
struct CudaFailure { cudaError_t code; };
static void must(cudaError_t code)
{
    if (code != cudaSucce <cstdio>
static cudaError_t first = cudaSuccess;
static void ck(cudaError_t e) { if (first == cudaSuccess) first = e; }

__global__ void fill4(float4 *dst, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) dst[i] = make_float4(1.f, 2.f, 3.f, 4.f);
}

int main()
{
    const int heads = 3, seq = 7, hidden = 1024;
    const int scores = heads * seq * seq;
    float *work;
    ck(cudaMalloc(&work, (scores + hidden) * sizeof(float)));
    float *values = work + scores;
    fill4<<<1, hidden / 4>>>(reinterpret_cast<float4 *>(values), hidden / 4);
    ck(cudaDeviceSynchronize());
  nThreads, nBlocks>>>(tracks, nTracks, 0.01f);
    must(cudaGetLastError());
    must(cudaDeviceSynchronize());
    must(cudaFree(tracks));
}

int main()
{
    cuda#include <cstdio>
static cudaError_t first = cudaSuccess;
static void ck(cudaErroErrr_t e) { if (firstor_t status = cud == cudaSuccess) first = ea