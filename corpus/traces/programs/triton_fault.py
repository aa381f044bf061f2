"""A Triton kernel that has no mask, on a grid far larger than its tensor."""

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def fill(out: tl.tensor, block: tl.constexpr) -> None:
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + offsets, 1.0)


fill[(1 << 18,)](torch.empty(1000, device="cuda"), block=256)
torch.cuda.synchronize()
