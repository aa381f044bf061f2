"""A Numba kernel that has no guard, on a grid far larger than its array."""

import numpy as np

# Numba still uses this name, which NumPy has dropped.
vars(np).setdefault("row_stack", np.vstack)
from numba import cuda
from numba.cuda.cudadrv.devicearray import DeviceNDArray


@cuda.jit(lineinfo=True)  # type: ignore[untyped-decorator]
def fill(out: DeviceNDArray) -> None:
    out[cuda.grid(1)] = 1.0


fill[1 << 18, 256](cuda.device_array(1000, np.float32))
cuda.synchronize()
