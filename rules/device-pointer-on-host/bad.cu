struct Grid { int cells; };

int main() {
    Grid grid = {64}, *on_device;
    cudaMalloc(&on_device, sizeof(Grid));
    on_device->cells = grid.cells;  // expect: error device-pointer-on-host
}
