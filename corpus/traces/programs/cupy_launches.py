"""Two CuPy launches that fail: a block that is too deep, and a huge local array."""

import contextlib

import cupy

SOURCE = """
extern "C" __global__ void unfold(float* out) { out[threadIdx.x] = threadIdx.z; }
extern "C" __global__ void window(float* out) {
    float scratch[400 * 400];
    scratch[threadIdx.x] = out[0];
    out[1] = scratch[(int)out[2]];
}
"""

out = cupy.zeros(32, dtype=cupy.float32)
with contextlib.suppress(cupy.cuda.driver.CUDADriverError):
    cupy.RawKernel(SOURCE, "unfold")((1,), (10, 1, 100), (out,))
cupy.RawKernel(SOURCE, "window")((1,), (32,), (out,))
