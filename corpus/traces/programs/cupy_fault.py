"""A CuPy kernel that runs far past its array."""

import cupy

SOURCE = """
extern "C" __global__ void fill(float* out, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[i] = 1.0f;
}
"""

out = cupy.zeros(1000, dtype=cupy.float32)
fill = cupy.RawKernel(SOURCE, "fill", options=("-lineinfo",))
fill((1 << 18,), (256,), (out, cupy.int32(1 << 26)))
cupy.cuda.Device().synchronize()
