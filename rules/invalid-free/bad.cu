int main() {
    float *tiles[4];
    for (int i = 0; i < 4; i++) cudaMalloc(&tiles[i], 1024);
    cudaFree(tiles);  // expect: error invalid-free
}
