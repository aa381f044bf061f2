__global__ void twice(float *cells) { cells[threadIdx.x] *= 2; }

float read_too_soon() {
    float *host, *device;
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaMallocHost(&host, 128);
    cudaMalloc(&device, 128);
    cudaMemcpyAsync(host, device, 128, cudaMemcpyDeviceToHost, stream);
    float first = host[0];  // expect: warning stream-race "may still write"
    cudaFree(device);
    cudaFreeHost(host);
    return first;
}

void two_streams() {
    float *device;
    cudaStream_t first, second;
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    cudaMalloc(&device, 128);
    cudaMemsetAsync(device, 0, 128, first);
    twice<<<1, 32, 0, second>>>(device);  // expect: warning stream-race "on another stream"
    cudaFree(device);
}

void captured(float *device, cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    {
        float weights[32] = {};
        cudaMemcpyAsync(device, weights, sizeof weights, cudaMemcpyHostToDevice, stream);
    }
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&ready, graph, 0);
    cudaGraphLaunch(ready, stream);  // expect: warning stream-race "has ended"
}
