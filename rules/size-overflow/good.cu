int main() {
    const int width = 2048, height = 2048, depth = 600;
    int layers = depth;
    char *volume;
    cudaMalloc(&volume, (size_t)width * height * layers);
}
