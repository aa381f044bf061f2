"""A PyTorch extension that takes a tensor's bytes for its elements."""

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
__global__ void fill(float* out, long count) {
    const long i = blockIdx.x * 256L + threadIdx.x;
    if (i < count) out[i] = 1.0f;
}

void ones(torch::Tensor out) {
    fill<<<(out.nbytes() + 255) / 256, 256>>>(out.data_ptr<float>(), out.nbytes());
}
"""

extension = load_inline(
    "ones", "void ones(torch::Tensor);", SOURCE, functions="ones", extra_cuda_cflags=["-lineinfo"]
)
extension.ones(torch.empty(1 << 28, device="cuda"))
torch.cuda.synchronize()
