int main() {
    double masses[1000] = {}, *on_device;
    cudaMalloc(&on_device, sizeof masses);
    cudaMemcpy(on_device, masses, sizeof masses, cudaMemcpyHostToDevice);
}
