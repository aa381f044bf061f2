// A small simulation with one common mistake in each kernel but the last.
#include <cstdlib>

struct Trace { float *samples; int length; };

__global__ void record(Trace *traces, int steps)
{
    float *samples = (float *)malloc(steps * sizeof(float));
    if (samples == nullptr) return;
    for (int i = 0; i < steps; i++) samples[i] = 0.0f;
    traces[threadIdx.x] = Trace{samples, steps};
}

__global__ void damp(float *velocity, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) velocity[i] *= 0.99;
}

__global__ void evolve(const double *rates, const int *which, double *out)
{
    double history[12500];
    double state = 1.0;
    for (int step = 0; step < 12500; step++) history[step] = state *= rates[step];
    out[threadIdx.x] = history[which[threadIdx.x]];
}

__global__ void advance(float *position, const float *velocity, float dt, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) position[i] += velocity[i] * dt;
}
