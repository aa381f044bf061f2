// Races between streams. With "-ordered" after its name, each case does what makes it right.
#include <cuda_runtime.h>

#include <string>
#include <thread>

constexpr int kCount = 1 << 16;
constexpr size_t kBytes = kCount * sizeof(float);

__global__ void fill(float* out, float value) { out[blockIdx.x * blockDim.x + threadIdx.x] = value; }

__global__ void twice(const float* in, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = 2 * in[i];
}

int main(int, char** argv) {
    const std::string word = argv[1], which = word.substr(0, word.find('-'));
    const bool ordered = word != which;
    float *first, *second, *pinned;
    cudaStream_t left, right;
    cudaEvent_t done;
    cudaMalloc(&first, kBytes);
    cudaMalloc(&second, kBytes);
    cudaMallocHost(&pinned, kBytes);
    cudaStreamCreate(&left);
    cudaStreamCreateWithFlags(&right, which == "legacy" && ordered ? 0 : cudaStreamNonBlocking);
    cudaEventCreate(&done);
    auto hand_over = [&] {
        cudaEventRecord(done, left);
        if (ordered) cudaStreamWaitEvent(right, done);
    };
    if (which == "kernels") {
        fill<<<256, 256, 0, left>>>(first, 1);
        hand_over();
        twice<<<256, 256, 0, right>>>(first, second);
    } else if (which == "halves") {
        fill<<<128, 256, 0, left>>>(first, 1);
        fill<<<128, 256, 0, right>>>(first + kCount / 2 - !ordered, 2);
    } else if (which == "legacy") {
        fill<<<256, 256, 0, right>>>(first, 1);
        cudaMemcpy(pinned, first, kBytes, cudaMemcpyDeviceToHost);
    } else if (which == "refill") {
        for (int part = 0; part < 4; ++part) {
            for (int i = 0; i < 1024; ++i) pinned[i] = part;
            cudaMemcpyAsync(first + part * 1024, pinned, 4096, cudaMemcpyHostToDevice, left);
            if (ordered) cudaStreamSynchronize(left);
        }
    } else if (which == "free") {
        float* scratch;
        cudaMallocAsync(&scratch, kBytes, left);
        cudaMemsetAsync(scratch, 0, kBytes, left);
        hand_over();
        cudaFreeAsync(scratch, right);
    } else if (which == "threads") {
        std::thread([&] {
            fill<<<256, 256, 0, cudaStreamPerThread>>>(first, 1);
            if (ordered) cudaStreamSynchronize(cudaStreamPerThread);
        }).join();
        twice<<<256, 256, 0, cudaStreamPerThread>>>(first, second);
    }
    cudaDeviceSynchronize();
}
