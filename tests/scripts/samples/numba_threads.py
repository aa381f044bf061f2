import numpy as np
from numba import cuda, float32

N = 128


@cuda.jit(device=True)
def add(tile, to, source):
    tile[to] += tile[source]


@cuda.jit
def total(x, out):
    tile = cuda.shared.array(shape=N, dtype=float32)
    t = cuda.threadIdx.x
    tile[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    step = cuda.blockDim.x // 2
    while step > 0:
        if t < step:
            add(tile, t, t + step)
        cuda.syncthreads()
        step //= 2
    if t == 0:
        cuda.atomic.add(out, 0, tile[0])


@cuda.jit
def mirror(x):
    tile = cuda.shared.array(N, float32)
    t = cuda.threadIdx.x
    tile[t] = x[t]
    x[t] = tile[N - 1 - t]  # expect: error shared-race "cuda.syncthreads()"


@cuda.jit
def unguarded(x):
    x[cuda.grid(1)] = 1  # expect: error out-of-bounds


@cuda.jit
def strided(x, y):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        y[i] = x[i - 1] * 0.5


@cuda.jit
def lonely_barrier(x):
    t = cuda.threadIdx.x
    if t < 64:
        x[t] = t
        cuda.syncthreads()  # expect: warning divergent-barrier
    x[t] += 1


@cuda.jit
def histogram(x, bins):
    i = cuda.grid(1)
    if i < len(x):
        bins[x[i]] += 1  # expect: warning global-race


@cuda.jit
def product(a, b, c):
    left = cuda.shared.array((16, 16), float32)
    right = cuda.shared.array((16, 16), float32)
    col, row = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    acc = 0.0
    for k in range(cuda.gridDim.x):
        left[ty, tx] = 0
        right[ty, tx] = 0
        if row < a.shape[0] and tx + k * 16 < a.shape[1]:
            left[ty, tx] = a[row, tx + k * 16]
        if col < b.shape[1] and ty + k * 16 < b.shape[0]:
            right[ty, tx] = b[ty + k * 16, col]
        cuda.syncthreads()
        for j in range(16):
            acc += left[ty, j] * right[j, tx]
        cuda.syncthreads()
    if row < c.shape[0] and col < c.shape[1]:
        c[row, col] = acc


def multiply(a, b, c):
    product[((c.shape[1] + 15) // 16, (c.shape[0] + 15) // 16), (16, 16)](a, b, c)


x = cuda.to_device(np.zeros(1024, dtype=np.float32))
total[8, N](x, cuda.device_array(1, np.float32))
mirror[1, N](x)
unguarded[5, 256](x)
strided[2, N](x, cuda.device_array_like(x))
lonely_barrier[1, N](x)
histogram[8, N](cuda.device_array(1024, np.int32), cuda.device_array(16, np.int32))
square = [cuda.device_array((40, 40), np.float32) for _ in range(3)]
product[(3, 3), (16, 16)](*square)


@cuda.jit
def spread(x):
    x[cuda.grid(1)] = x[0]


@cuda.jit
def shifted(x, n):
    i = cuda.grid(1)
    if i < n - 1:
        x[i] = x[i + 1]  # expect: warning global-race


def shift(x):
    shifted[(len(x) + 255) // 256, 256](x, len(x))


spread[1, N](x)
