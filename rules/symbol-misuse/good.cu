__constant__ float gain;

int main() {
    const float wanted = 2.0f;
    cudaMemcpyToSymbol(gain, &wanted, sizeof wanted);
}
