import triton
import triton.language as tl

CONFIGS = [triton.Config({"SPAN": span}) for span in (256, 1024)]


@triton.autotune(configs=CONFIGS, key=[])  # expect: warning autotune-side-effect "restore_value"
@triton.jit
def halve(x_ptr, SPAN: tl.constexpr):
    at = x_ptr + tl.program_id(0) * SPAN + tl.arange(0, SPAN)
    tl.store(at, tl.load(at) * 0.5)
