import math
import sys

import numpy as np
import pytest
from numba import cuda


@cuda.jit
def idle(x):
    pass


@cuda.jit(launch_bounds=128)
def bounded(x):
    pass


class Solver:
    def __init__(self, edge=40):
        self.block = (edge, edge)

    def step(self, x):
        idle[1, self.block](x)  # expect: error block-thread-limit


def capped(x):
    depth = min(x.shape[2], 256)
    idle[1, (2, 2, depth)](x)  # expect: warning block-dim-limit "`x.shape[2]` is 65"


def checked(x):
    depth = x.shape[2]
    if depth > 64:
        raise ValueError("too deep")
    idle[1, (2, 2, depth)](x)


def unbounded(x):
    idle[1, x.size](x)


def shrunk(x):
    threads = 4096
    while threads > 1024:
        threads //= 2
    idle[-(-x.size // threads), threads](x)


def changed_by_helper(x):
    block = [2048, 1]
    shrink(block)
    idle[1, block](x)


def shrink(block):
    block[0] = 256


def refused(x):
    with pytest.raises(Exception):
        idle[0, 1](x)


data = cuda.device_array((300, 70_000), dtype=np.float32)
Solver().step(data)
grid = tuple(int(np.ceil(n / b)) for n, b in zip(data.shape, (32, 1)))
idle[grid, (32, 1)](data)  # expect: error grid-dim-limit
idle[math.ceil(100 / 256), 256](data)
idle[int(100 / 256), 256](data)  # expect: error zero-launch-dim "(n + block - 1) // block"
idle.forall(data.size, tpb=2048)(data)  # expect: error block-thread-limit
idle.forall(0)(data)
bounded[1, 256](data)  # expect: error launch-bounds-exceeded
for threads in (256, 512, 2048):
    idle[1, threads](data)  # expect: error block-thread-limit
idle[1, 32, 0, 64 * 1024](data)  # expect: error shared-opt-in "Numba has no opt-in"
idle[1, int(sys.argv[1])](data)
