// Failures that come from calls other than launches, copies and allocations. The argument picks one.
#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

#include <string>

__global__ void store(int* to) { *to = 1; }

static const char* const MODULE = ".version 8.0\n.target sm_75\n.visible .entry idle() { ret; }";

static void poll(int* to) {
    cudaEvent_t done;
    cudaEventCreate(&done);
    store<<<1, 1>>>(to);
    cudaEventRecord(done);
    while (cudaEventQuery(done) == cudaErrorNotReady) {
    }
    cudaGetLastError();
}

int main(int count, char** arguments) {
    const std::string which = count > 1 ? arguments[1] : "";
    if (which == "first_call") {
        cudaSetDevice(99);
        cudaGetLastError();
        return 0;
    }
    int* data;
    cudaMalloc(&data, sizeof(int));
    if (which == "polling") {
        poll(data);
    } else if (which == "polled_fault") {
        poll(nullptr);
    } else if (which == "capture") {
        cudaStream_t stream;
        cudaStreamCreate(&stream);
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        cudaStreamQuery(stream);
        cudaGraph_t graph;
        cudaStreamEndCapture(stream, &graph);
    } else if (which == "misspelt") {
        CUmodule module;
        CUfunction function;
        cuModuleLoadData(&module, MODULE);
        cuModuleGetFunction(&function, module, "idel");
    } else if (which == "finalized") {
        // What a profiler does when it is done.
        void* cupti = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD);
        cudaDeviceSynchronize();
        if (cupti) reinterpret_cast<int (*)()>(dlsym(cupti, "cuptiFinalize"))();
        cudaSetDevice(99);
    }
}
