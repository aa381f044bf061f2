import string

import cupy as cp
import numpy as np
from cuda.bindings import driver, nvrtc
from cuda.core import LaunchConfig, Program, launch
from pycuda.compiler import SourceModule

TILE = string.Template("""
extern "C" __global__ void tiled(float *x) {  // expect: warning shared-memory-limit
    __shared__ float tile[${edge}][${edge}];
    tile[threadIdx.y][threadIdx.x] = x[0];
    __syncthreads();
    x[1] = tile[x[2] > 0][0];
}
""")
cp.RawKernel(TILE.substitute(edge=128), "tiled")

STAGED = r"""
extern "C" __global__ void staged(float *x, int n) {{
    extern __shared__ float row[];
    row[threadIdx.x] = x[threadIdx.x] * {gain}f;
    __syncthreads();
    x[threadIdx.x] = row[blockDim.x - 1 - threadIdx.x];
}}
""".format(gain=0.5)
staged = cp.RawModule(code=STAGED).get_function("staged")
x = cp.zeros(256, dtype="float32")
staged((1,), (256,), (x, 256), shared_mem=256 * x.itemsize)
staged((1,), (256,), (x, 256), shared_mem=256)  # expect: warning shared-size-too-small "`shared_mem`"
staged((0,), (256,), (x, 256), shared_mem=1024)


def prepare():
    staged.max_dynamic_shared_size_bytes = 65536


def use():
    staged((1,), (256,), (x, 256), shared_mem=65536)


fill = SourceModule("__global__ void fill(float *x, int n) { x[0] = n; }").get_function("fill")
fill(x, 7, block=(1, 1, 1))  # expect: error kernel-argument-type "PyCUDA raises `TypeError"
fill(x, np.int32(7), block=(1, 1, 1), grid=(1, 70_000))  # expect: error grid-dim-limit

kernel = Program("__global__ void idle() {}", code_type="c++").compile("cubin").get_kernel("idle")
launch(None, LaunchConfig(grid=1, block=(64, 32)), kernel)  # expect: error block-thread-limit

nvrtc.nvrtcCreateProgram(b'extern "C" __global__ void raw() {}', b"raw.cu", 0, [], [])
_, raw = driver.cuModuleGetFunction(None, b"raw")
driver.cuLaunchKernel(raw, 1, 1, 1, 32, 1, 1, 60_000, 0, 0, 0)  # expect: error shared-opt-in
