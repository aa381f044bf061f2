// One kernel for each thing that a cubin records.

__constant__ float weights[100];

extern "C" __global__ void plain(float *out, int count) {
  if (threadIdx.x < count) out[threadIdx.x] *= weights[count];
}

extern "C" __global__ void __launch_bounds__(128) tiled(float *out) {
  __shared__ float tile[1000];
  tile[threadIdx.x] = out[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = tile[999 - threadIdx.x];
}

extern "C" __global__ void __maxnreg__(24) spills(float *data, int steps) {
  float state[28];
#pragma unroll
  for (int i = 0; i < 28; i++) state[i] = data[i * 32 + threadIdx.x];
#pragma unroll 1
  for (int step = 0; step < steps; step++) {
#pragma unroll
    for (int i = 0; i < 28; i++) state[i] = state[i] * state[(i + 5) % 28] + step;
  }
#pragma unroll
  for (int i = 0; i < 28; i++) data[i * 32 + threadIdx.x] = state[i];
}

__device__ __noinline__ int paths(const int *tree, int node) {
  if (tree[node] < 0) return 1;
  return paths(tree, 2 * node) * 3 + paths(tree, 2 * node + 1);
}

extern "C" __global__ void recurses(int *tree) { tree[0] = paths(tree, 1); }

extern "C" __global__ void allocates(int **out) {
  int *block = (int *)malloc(64);
  if (block) out[threadIdx.x] = block;
}

extern "C" __global__ void indexes(int *data) {
  int counts[64] = {};
#pragma unroll 1
  for (int i = 1; i < data[0]; i++) counts[data[i] & 63]++;
  data[0] = counts[data[1] & 63];
}

#if __CUDA_ARCH__ >= 900
#define PAIRED __cluster_dims__(2, 1, 1)
#else
#define PAIRED
#endif

extern "C" __global__ void PAIRED paired(double *out) { out[blockIdx.x] *= out[0]; }
