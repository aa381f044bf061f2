// Prints what NVIDIA's occupancy calculator answers for a spread of blocks; see README.md.
#include <cuda_occupancy.h>

#include <cstdio>
#include <random>

namespace {

struct Capability {
    int number, threads_per_sm;
    size_t kib_per_sm, kib_per_block;
};

constexpr Capability capabilities[] = {
    {50, 2048, 64, 48},    {52, 2048, 96, 48},    {53, 2048, 64, 48},    {60, 2048, 64, 48},
    {61, 2048, 96, 48},    {62, 2048, 64, 48},    {70, 2048, 96, 96},    {72, 2048, 96, 96},
    {75, 1024, 64, 64},    {80, 2048, 164, 163},  {86, 1536, 100, 99},   {87, 1536, 164, 163},
    {88, 1536, 100, 99},   {89, 1536, 100, 99},   {90, 2048, 228, 227},  {100, 2048, 228, 227},
    {101, 1536, 228, 227}, {103, 2048, 228, 227}, {107, 1024, 228, 227}, {110, 1536, 228, 227},
    {120, 1536, 100, 99},  {121, 1536, 100, 99},
};
constexpr int rows_each = 150;

cudaOccDeviceProp describe(const Capability& capability) {
    cudaOccDeviceProp device;
    device.computeMajor = capability.number / 10;
    device.computeMinor = capability.number % 10;
    device.maxThreadsPerBlock = 1024;
    device.maxThreadsPerMultiprocessor = capability.threads_per_sm;
    device.regsPerBlock = capability.number == 53 || capability.number == 62 ? 32768 : 65536;
    device.regsPerMultiprocessor = 65536;
    device.warpSize = 32;
    device.sharedMemPerBlock = 48 * 1024;
    device.sharedMemPerMultiprocessor = capability.kib_per_sm * 1024;
    device.numSms = 1;
    device.sharedMemPerBlockOptin = capability.kib_per_block * 1024;
    device.reservedSharedMemPerBlock = capability.number >= 80 ? 1024 : 0;
    return device;
}

}  // namespace

int main() {
    std::mt19937 random(1);
    const auto below = [&](size_t limit) { return static_cast<int>(random() % limit); };
    // Small values come up more often, so that each limit is the tightest in some rows.
    const auto skewed = [&](size_t limit) { return below((limit >> below(6)) + 1); };
    std::puts("arch\tthreads\tregisters\tshared\tbarriers\tblocks\tlimiters");
    for (const Capability& capability : capabilities) {
        const cudaOccDeviceProp device = describe(capability);
        for (int row = 0; row < rows_each; row++) {
            cudaOccFuncAttributes kernel;
            kernel.maxThreadsPerBlock = 1024;
            kernel.numRegs = 1 + skewed(254);
            kernel.numBlockBarriers = skewed(16);
            kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
            kernel.maxDynamicSharedSizeBytes = device.sharedMemPerBlockOptin;
            const int threads = 1 + skewed(1055);
            const int shared = below(2) ? skewed(device.sharedMemPerBlockOptin + 4096) : 0;
            const cudaOccDeviceState state;
            cudaOccResult result;
            if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads,
                                                        shared) != CUDA_OCC_SUCCESS) {
                std::fprintf(stderr, "the calculator refuses sm_%d\n", capability.number);
                return 1;
            }
            std::printf("%d\t%d\t%d\t%d\t%d\t%d\t%u\n", capability.number, threads, kernel.numRegs,
                        shared, kernel.numBlockBarriers, result.activeBlocksPerMultiprocessor,
                        result.limitingFactors);
        }
    }
}
