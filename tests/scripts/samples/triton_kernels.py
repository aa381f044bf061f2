import torch
import triton
import triton.language as tl


@triton.jit
def rows(x_ptr, width, BLOCK: tl.constexpr):
    start = tl.program_id(axis=0) * width  # expect: error index-overflow "program 65536"
    tl.store(x_ptr + start + tl.arange(0, BLOCK), 0.0)


@triton.jit
def wide_rows(x_ptr, width, BLOCK: tl.constexpr):
    start = tl.program_id(0).to(tl.int64) * width
    tl.store(x_ptr + start + tl.arange(0, BLOCK), 0.0)


# expect-next: warning autotune-side-effect "`total_ptr`"
@triton.autotune([triton.Config({"BLOCK": 64}, num_warps=64), triton.Config({"BLOCK": 1})], key=[])
@triton.jit
def summed(x_ptr, total_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total_ptr, tl.sum(tl.load(x_ptr + at, mask=at < n)))


def grid(meta):
    return (1, triton.cdiv(meta["n"], meta["BLOCK"]))


x = torch.empty(70_000, 32_768, device="cuda")
rows[(x.size(0),)](x, x.stride(0), BLOCK=1024)
wide_rows[(x.size(0),)](x, x.stride(0), BLOCK=1024)
wide_rows[(0,)](x, 1, BLOCK=4)
wide_rows[(1,)](x, 1, BLOCK=4, num_warps=64)  # expect: error block-thread-limit "OutOfResources"
summed[grid](x, torch.zeros(1), 100_000)  # expect: error grid-dim-limit
