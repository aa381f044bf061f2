// A kernel that is empty before Hopper, and one that is real everywhere.

__global__ void cluster_sum(float *data) {
#if __CUDA_ARCH__ >= 900
  for (int i = 0; i < 8; i++) data[threadIdx.x] += data[threadIdx.x + 32 * i];
#endif
}

__global__ void fill(float *data) { data[threadIdx.x] = 1.0f; }
