// Ten entry points, each of which fails from some value of its last parameter on.
#include <cuda_runtime.h>

#include <algorithm>

__global__ void idle(int) {}

__global__ void stage() {
    extern __shared__ char staged[];
    if (threadIdx.x == 0) staged[0] = 1;
}

__global__ void mark(char* image, int side) {
    const int i = blockIdx.x;
    image[i * side + i] = 1;
}

static int blocks_for(int count, int each) { return (count + each - 1) / each; }

void by_rows(int rows) { idle<<<dim3(1, blocks_for(rows, 4)), dim3(32, 4)>>>(rows); }

void by_images(int images) { idle<<<dim3(2, 2, images * 3), 64>>>(images); }

void thread_per_channel(int channels) { idle<<<1, channels>>>(channels); }

void warp_per_head(int heads) { idle<<<1, dim3(32, heads)>>>(heads); }

void thread_per_quad(int width) { idle<<<1, blocks_for(width / 4, 32) * 32 + 32>>>(width); }

void deep_block(int depth) { idle<<<1, dim3(2, 1, std::min(depth, 256))>>>(depth); }

void stage_row(int columns) { stage<<<1, 64, (columns + 1) * sizeof(double)>>>(); }

void stage_after_opt_in(int tokens) {
    cudaFuncSetAttribute(stage, cudaFuncAttributeMaxDynamicSharedMemorySize, 96 << 10);
    stage<<<1, 64, 512 + size_t(tokens) * 132>>>();
}

void stage_square(int edge) { stage<<<1, 64, size_t(edge) * edge * sizeof(float)>>>(); }

void mark_diagonal(char* image, int side) { mark<<<side, 1>>>(image, side); }
