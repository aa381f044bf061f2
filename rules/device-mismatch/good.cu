// ptxlint-test: --deny device-mismatch
#include <torch/extension.h>

__global__ void twice(float *cells) { cells[threadIdx.x] *= 2; }

int main() {
    cudaStream_t streams[2];
    for (int device = 0; device < 2; device++) {
        cudaSetDevice(device);
        cudaStreamCreate(&streams[device]);
    }
    for (int device = 0; device < 2; device++) {
        cudaSetDevice(device);
        twice<<<1, 32, 0, streams[device]>>>(nullptr);
    }
}

void forward(torch::Tensor cells) {
    TORCH_CHECK(cells.is_contiguous());
    const at::cuda::OptionalCUDAGuard guard(device_of(cells));
    twice<<<1, 32, 0, at::cuda::getCurrentCUDAStream()>>>(cells.data_ptr<float>());
}
