// ptxlint-test: --device A100
#include <cooperative_groups.h>

__global__ void relax(float *cells) { cooperative_groups::this_grid().sync(); }

void too_many(float *cells) {
    void *arguments[] = {&cells};
    cudaLaunchCooperativeKernel((void *)relax, 900, 256, arguments);  // expect: error cooperative-grid-limit "864"
}

void growing(float *cells, int count) {
    void *arguments[] = {&cells};
    cudaLaunchCooperativeKernel((void *)relax, (count + 255) / 256, 256, arguments);  // expect: warning cooperative-grid-limit
}

void plain(float *cells) {
    relax<<<4, 256>>>(cells);  // expect: error cooperative-grid-limit "not launched cooperatively"
}
