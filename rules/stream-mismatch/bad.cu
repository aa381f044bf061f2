#include <torch/extension.h>

__global__ void twice(float *cells) { cells[threadIdx.x] *= 2; }

void run(float *cells, cudaStream_t stream) {
    twice<<<1, 32, 0, stream>>>(cells);
    twice<<<1, 32>>>(cells);  // expect: warning stream-mismatch "was given `stream`"
}

void forward(torch::Tensor cells) {
    TORCH_CHECK(cells.is_contiguous());
    const at::cuda::OptionalCUDAGuard guard(device_of(cells));
    twice<<<1, 32, 0, at::cuda::getCurrentCUDAStream()>>>(cells.data_ptr<float>());
}

void backward(torch::Tensor cells) {
    TORCH_CHECK(cells.is_contiguous());
    const at::cuda::OptionalCUDAGuard guard(device_of(cells));
    twice<<<1, 32>>>(cells.data_ptr<float>());  // expect: warning stream-mismatch "current one"
}
