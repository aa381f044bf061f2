import cupy as cp

scale = cp.RawKernel('extern "C" __global__ void scale(float *x, float by) { x[threadIdx.x] *= by; }', "scale")

# expect-next: error kernel-argument-type "an array of float64"
scale((1,), (32,), (cp.linspace(0, 1, 32), cp.float32(2)))
# expect-next: error kernel-argument-type "a Python float"
scale((1,), (32,), (cp.ones(32, dtype=cp.float32), 2.0))
# expect-next: error kernel-argument-type "takes 2 arguments"
scale((1,), (32,), (cp.ones(32, dtype=cp.float32),))
