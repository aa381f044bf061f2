// A relocatable module without a kernel.
__device__ int twice(int value) { return 2 * value; }
