// Stack and control flow that only the instructions show.

#include <cstdio>

__device__ __noinline__ int triple(int x) { return x * 3; }
__device__ __noinline__ int negate(int x) { return -x; }
__device__ int (*steps[2])(int) = {triple, negate};

extern "C" __global__ void points(int *data) { printf("%d\n", steps[data[0]](data[1])); }

extern "C" __global__ void grows(int *data) {
  int *scratch = (int *)alloca(data[0]);
#pragma unroll 1
  for (int i = 0; i < data[1]; i++) scratch[data[i]] = i;
  data[0] = scratch[data[2]];
}
