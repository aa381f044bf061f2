__global__ void twice(float *cells) { cells[threadIdx.x] *= 2; }

float ordered() {
    float *host, *device, pageable[32];
    cudaStream_t first, second;
    cudaEvent_t ready;
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    cudaEventCreate(&ready);
    cudaMallocHost(&host, 256);
    cudaMalloc(&device, 256);

    cudaMemset(device, 0, 256);
    twice<<<1, 32, 0, first>>>(device);
    twice<<<1, 32, 0, second>>>(device + 32);
    cudaEventRecord(ready, first);
    cudaStreamWaitEvent(second, ready);
    cudaMemcpyAsync(host, device, 256, cudaMemcpyDeviceToHost, second);
    cudaStreamSynchronize(second);
    cudaMemcpyAsync(pageable, device, 128, cudaMemcpyDeviceToHost, first);
    float sum = host[0] + pageable[0];
    cudaFree(device);
    cudaFreeHost(host);
    return sum;
}
