// Failures that the cases in corpus/cases do not have. The argument picks one.
#include <cuda_runtime.h>

#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

template <int Floats>
__global__ void smooth(float* data) {
    float window[Floats];
    window[threadIdx.x] = data[0];
    data[1] = window[static_cast<int>(data[2])];
}

__global__ void tick(float* data) { data[0] += 1; }

int main(int count, char** arguments) {
    const std::string which = count > 1 ? arguments[1] : "";
    float* data;
    cudaMalloc(&data, 4096);
    cudaMemset(data, 0, 4096);
    if (which == "reservation") {
        size_t free, total;
        cudaMemGetInfo(&free, &total);
        void* ballast;
        cudaMalloc(&ballast, free - (size_t{20} << 30));
        smooth<100898><<<1, 32>>>(data);
    } else if (which == "costly") {
        smooth<25000><<<1, 32>>>(data);
    } else if (which == "abort") {
        tick<<<1, 32>>>(data);
        tick<<<1, dim3(10, 1, 100)>>>(data);
        std::abort();
    } else if (which == "handled") {
        void* huge;
        for (int attempt = 0; attempt < 3; attempt++) cudaMalloc(&huge, size_t{1} << 40);
        tick<<<1, 32>>>(data);
    } else if (which == "million") {
        std::vector<std::thread> threads;
        for (int thread = 0; thread < 4; thread++) {
            threads.emplace_back([=] {
                for (int launch = 0; launch < 250000; launch++) tick<<<1, 32>>>(data);
            });
        }
        for (std::thread& thread : threads) thread.join();
    }
    cudaDeviceSynchronize();
}
