int main() {
    double masses[1000] = {}, *on_device;
    cudaMalloc(&on_device, 1000);
    cudaMemcpy(on_device, masses, sizeof masses, cudaMemcpyHostToDevice);  // expect: error memcpy-size
}
