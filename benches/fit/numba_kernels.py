"""Kernels of the kinds that people write with Numba. They are compiled and never run."""

import math
from pathlib import Path
from typing import Any

import numba
from numba import cuda

Array = Any


def stencil(old: Array, new: Array) -> None:
    i, j = cuda.grid(2)
    if 0 < i < old.shape[0] - 1 and 0 < j < old.shape[1] - 1:
        new[i, j] = 0.25 * (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1])


def tiled_square(matrix: Array, out: Array) -> None:
    left, right = cuda.shared.array((16, 16), out.dtype), cuda.shared.array((16, 16), out.dtype)
    (i, j), x, y, total = cuda.grid(2), cuda.threadIdx.x, cuda.threadIdx.y, 0.0
    for start in range(0, matrix.shape[1], 16):
        left[x, y], right[x, y] = matrix[i, start + y], matrix[start + x, j]
        cuda.syncthreads()
        for k in range(16):
            total += left[x, k] * right[k, y]
        cuda.syncthreads()
    out[i, j] = total


def gravity(bodies: Array, forces: Array) -> None:
    i, fx, fy = cuda.grid(1), 0.0, 0.0
    for j in range(bodies.shape[0]):
        dx, dy = bodies[j, 0] - bodies[i, 0], bodies[j, 1] - bodies[i, 1]
        pull = bodies[j, 2] / math.sqrt(dx * dx + dy * dy + 1e-9) ** 3
        fx, fy = fx + pull * dx, fy + pull * dy
    forces[i, 0], forces[i, 1] = fx, fy


def escape_time(points: Array, out: Array) -> None:
    for i in range(cuda.grid(1), points.shape[0], cuda.gridsize(1)):
        z, c, steps = 0j, complex(points[i, 0], points[i, 1]), 0
        while steps < 200 and abs(z) < 2:
            z, steps = z * z + c, steps + 1
        out[i, 0] = steps


def histogram(samples: Array, bins: Array) -> None:
    for i in range(cuda.grid(1), samples.shape[0], cuda.gridsize(1)):
        cuda.atomic.add(bins, (int(samples[i, 0]) % 64, int(samples[i, 1]) // 7), 1)


def row_sums(rows: Array, out: Array) -> None:
    partial, me, half = cuda.shared.array(256, out.dtype), cuda.threadIdx.x, 128
    partial[me] = rows[cuda.blockIdx.x, me]
    while half > 0:
        cuda.syncthreads()
        if me < half:
            partial[me] += partial[me + half]
        half //= 2
    out[cuda.blockIdx.x, 0] = partial[0]


def option_prices(options: Array, out: Array) -> None:
    i = cuda.grid(1)
    spot, strike, years = options[i, 0], options[i, 1], options[i, 2]
    d = (math.log(spot / strike) + 0.07 * years) / (0.3 * math.sqrt(years))
    out[i, 0] = spot * math.erfc(-d) - strike * math.exp(-0.02 * years) * math.erfc(0.3 - d)


def nearest(points: Array, out: Array) -> None:
    i, best = cuda.grid(1), cuda.local.array(8, out.dtype)
    for j in range(points.shape[0]):
        distance = 0.0
        for axis in range(points.shape[1]):
            distance += (points[i, axis] - points[j, axis]) ** 2
        best[j % 8] = min(best[j % 8], distance)
    out[i, 0] = best[i % 8]


def compile_all(dtype: str, folder: Path) -> None:
    element = getattr(numba, dtype)
    kernels = [stencil, tiled_square, gravity, escape_time, histogram, row_sums, option_prices]
    for kernel in [*kernels, nearest]:
        for layout, matrix in [("strided", element[:, :]), ("dense", element[:, ::1])]:
            for is_fast in (False, True):
                ptx, _ = cuda.compile_ptx(kernel, (matrix, matrix), fastmath=is_fast, cc=(7, 5))
                (folder / f"{kernel.__name__}_{layout}_{is_fast}.ptx").write_text(ptx)
