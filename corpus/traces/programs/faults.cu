// Kernels that fault, or that the GPU lets pass. The argument picks one.
#include <cuda_runtime.h>

#include <string>
#include <vector>

__global__ void fill(float* out, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[i] = 1.0f;
}

__global__ void scale(const float* in, float* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = 2.0f * in[i];
}

__global__ void copy4(const float* in, float* out) {
    reinterpret_cast<float4*>(out)[threadIdx.x] = reinterpret_cast<const float4*>(in)[threadIdx.x];
}

__global__ void scatter(const int* slots, float* out) {
    const int slot = slots[threadIdx.x];
    out[slot] = 1.0f;
}

__global__ void stamp_rows(char* image, int pitch) {
    const int row = blockIdx.x, column = threadIdx.x;
    image[row * pitch + column] = 1;
}

int main(int count, char** arguments) {
    const std::string which = count > 1 ? arguments[1] : "";
    float *small, *other;
    int* slots;
    cudaMalloc(&small, 40000);
    cudaMalloc(&other, 40000);
    cudaMalloc(&slots, 128);
    cudaMemset(slots, 0x3f, 128);
    cudaStream_t stream;
    cudaStreamCreate(&stream);

    if (which == "overrun") {
        fill<<<1 << 22, 256>>>(small, 1 << 30);
    } else if (which == "padding") {
        scale<<<40, 256>>>(small, other);
    } else if (which == "null") {
        scale<<<1, 256>>>(small, nullptr);
    } else if (which == "freed") {
        float* large;
        cudaMalloc(&large, 64 << 20);
        cudaFree(large);
        scale<<<1, 256>>>(large, other);
    } else if (which == "host") {
        std::vector<float> values(256);
        scale<<<1, 256>>>(values.data(), other);
        cudaDeviceSynchronize();
    } else if (which == "misaligned") {
        copy4<<<1, 32>>>(small + 1, other);
    } else if (which == "wrapped") {
        char* image;
        cudaMalloc(&image, size_t{3} << 30);
        stamp_rows<<<3072, 32>>>(image, 1 << 20);
    } else if (which == "loaded") {
        scatter<<<1, 32>>>(slots, small);
    } else if (which == "several") {
        fill<<<1, 32>>>(small, 32);
        scatter<<<1, 32>>>(slots, small);
        scale<<<1, 32>>>(small, other);
    } else if (which == "graph") {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        scale<<<1, 32, 0, stream>>>(small, other);
        fill<<<1 << 22, 256, 0, stream>>>(other, 1 << 30);
        cudaStreamEndCapture(stream, &graph);
        cudaGraphInstantiate(&executable, graph);
        cudaGraphLaunch(executable, stream);
    } else if (which == "cooperative") {
        int none = 0;
        void* parameters[] = {&small, &none};
        cudaLaunchCooperativeKernel(reinterpret_cast<void*>(fill), 100000, 256, parameters);
    } else if (which == "capture") {
        cudaGraph_t graph;
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        cudaMalloc(&other, 4096);
        cudaStreamEndCapture(stream, &graph);
    } else if (which == "none") {
        fill<<<40, 256>>>(small, 10000);
        scale<<<39, 256>>>(small, other);
    }
    cudaDeviceSynchronize();
}
