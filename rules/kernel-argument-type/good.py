import cupy as cp

fill = cp.RawKernel('extern "C" __global__ void fill(float *x, int n) { x[threadIdx.x] = n; }', "fill")

fill((1,), (32,), (cp.linspace(0, 1, 32).astype("float32"), 7))
fill((1,), (32,), (cp.ones(16, dtype=cp.complex64), cp.int32(7)))
