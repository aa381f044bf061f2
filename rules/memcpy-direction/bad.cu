int main() {
    float samples[256] = {}, *on_device;
    cudaMalloc(&on_device, sizeof samples);
    cudaMemcpy(on_device, samples, sizeof samples, cudaMemcpyDeviceToHost);  // expect: error memcpy-direction
}
