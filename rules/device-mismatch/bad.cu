#include <torch/extension.h>

__global__ void twice(float *cells) { cells[threadIdx.x] *= 2; }

int main() {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaSetDevice(1);
    twice<<<1, 32, 0, stream>>>(nullptr);  // expect: error device-mismatch "belongs to device 0"
}

void forward(torch::Tensor cells) {
    TORCH_CHECK(cells.is_contiguous());
    const at::cuda::OptionalCUDAGuard guard(device_of(cells));
    twice<<<1, 32, 0, at::cuda::getCurrentCUDAStream()>>>(cells.data_ptr<float>());
}

void backward(torch::Tensor cells) {
    TORCH_CHECK(cells.is_contiguous());
    twice<<<1, 32, 0, at::cuda::getCurrentCUDAStream()>>>(cells.data_ptr<float>());  // expect: warning device-mismatch "no guard"
}
