// ptxlint-test: --deny stream-mismatch
#include <torch/extension.h>

__global__ void twice(float *cells) { cells[threadIdx.x] *= 2; }

void run(float *cells, cudaStream_t stream) { twice<<<1, 32, 0, stream>>>(cells); }

void by_default(float *cells) { run(cells, 0); }

void forward(torch::Tensor cells) {
    TORCH_CHECK(cells.is_contiguous());
    const at::cuda::OptionalCUDAGuard guard(device_of(cells));
    twice<<<1, 32, 0, at::cuda::getCurrentCUDAStream()>>>(cells.data_ptr<float>());
}
