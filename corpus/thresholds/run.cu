// Runs one entry point of library.cu at one size, and prints what CUDA answered.
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>

#include "library.cu"

// A wrapped offset may land in another mapping, so the last cell is checked too.
static void mark_and_check(int side) {
    const size_t bytes = size_t(side) * side;
    char *image, last = 0;
    cudaMalloc(&image, bytes);
    cudaMemset(image, 0, bytes);
    mark_diagonal(image, side);
    cudaMemcpy(&last, image + bytes - 1, 1, cudaMemcpyDeviceToHost);
    if (last != 1) std::printf("wrong ");
}

int main(int, char** arguments) {
    const std::map<std::string, std::function<void(int)>> entries = {
        {"rows", by_rows},          {"images", by_images},      {"channels", thread_per_channel},
        {"heads", warp_per_head},   {"width", thread_per_quad}, {"depth", deep_block},
        {"columns", stage_row},     {"tokens", stage_after_opt_in},
        {"edge", stage_square},     {"side", mark_and_check},
    };
    entries.at(arguments[1])(std::atoi(arguments[2]));
    const cudaError_t launched = cudaGetLastError();
    std::printf("%s\n", cudaGetErrorName(launched ? launched : cudaDeviceSynchronize()));
}
