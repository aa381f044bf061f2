#include <cooperative_groups.h>

__global__ void relax(float *cells) { cooperative_groups::this_grid().sync(); }

void run(float *cells, int count) {
    int sms, each;
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, relax, 256, 0);
    void *arguments[] = {&cells};
    cudaLaunchCooperativeKernel((void *)relax, min((count + 255) / 256, sms * each), 256, arguments);
}
