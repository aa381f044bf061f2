struct Grid { int cells; };

int main() {
    Grid grid = {64}, *on_device;
    cudaMalloc(&on_device, sizeof(Grid));
    cudaMemcpy(on_device, &grid, sizeof(Grid), cudaMemcpyHostToDevice);
}
