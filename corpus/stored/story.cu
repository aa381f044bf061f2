#include "absent.h"

__global__ void fill(float* field) { field[threadIdx.x] = 0; }

int main() {
    float field[4];
    fill<<<1, dim3(1, 1, 100)>>>(nullptr);
    cudaFree(field);
}
