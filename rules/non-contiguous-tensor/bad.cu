#include <torch/extension.h>

__global__ void twice(float *cells) { cells[threadIdx.x] *= 2; }

void forward(torch::Tensor cells) {
    TORCH_CHECK(cells.is_contiguous());
    const at::cuda::OptionalCUDAGuard guard(device_of(cells));
    twice<<<1, 32, 0, at::cuda::getCurrentCUDAStream()>>>(cells.data_ptr<float>());
}

void backward(torch::Tensor cells) {
    const at::cuda::OptionalCUDAGuard guard(device_of(cells));
    twice<<<1, 32, 0, at::cuda::getCurrentCUDAStream()>>>(cells.data_ptr<float>());  // expect: warning non-contiguous-tensor "`cells`"
}
