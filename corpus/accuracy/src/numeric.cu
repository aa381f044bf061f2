// Floating-point kernels of several shapes. The estimator's constants were not fitted to them.
#ifndef CAP
#define CAP
#endif
#define KERNEL __global__ void CAP
#define UNROLLED(i, n) _Pragma("unroll") for (int i = 0; i < (n); ++i)

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <int N>
KERNEL cholesky(float *matrices, int count) {
  float a[N][N];
  UNROLLED(i, N) UNROLLED(j, i + 1) a[i][j] = matrices[(i * N + j) * count + thread()];
  UNROLLED(k, N) {
    float pivot = rsqrtf(a[k][k]);
    UNROLLED(i, N) if (i >= k) a[i][k] *= pivot;
    UNROLLED(i, N) UNROLLED(j, i + 1) if (j > k) a[i][j] -= a[i][k] * a[j][k];
  }
  UNROLLED(i, N) UNROLLED(j, i + 1) matrices[(i * N + j) * count + thread()] = a[i][j];
}
template __global__ void cholesky<5>(float *, int);
template __global__ void cholesky<11>(float *, int);

template <int SECTIONS>
KERNEL biquads(double *signal, const double *taps, int length) {
  double b[SECTIONS][3], state[SECTIONS][2] = {};
  UNROLLED(s, SECTIONS) UNROLLED(t, 3) b[s][t] = taps[(thread() * SECTIONS + s) * 3 + t];
  for (int n = 0; n < length; ++n) {
    double x = signal[n * 1024 + thread()];
    UNROLLED(s, SECTIONS) {
      double w = x - b[s][0] * state[s][0] - b[s][1] * state[s][1];
      x = b[s][2] * (w + 2 * state[s][0] + state[s][1]);
      state[s][1] = state[s][0];
      state[s][0] = w;
    }
    signal[n * 1024 + thread()] = x;
  }
}
template __global__ void biquads<2>(double *, const double *, int);
template __global__ void biquads<7>(double *, const double *, int);

KERNEL kepler(double *anomaly, const double *eccentricity) {
  double mean = anomaly[thread()], e = eccentricity[thread()], x = mean, change = 1;
  while (fabs(change) > 1e-12) x -= change = (x - e * sin(x) - mean) / (1 - e * cos(x));
  anomaly[thread()] = x;
}

KERNEL nearest_centre(int *label, const float2 *points, const float2 *centres, int count) {
  __shared__ float2 cached[256];
  cached[threadIdx.x] = centres[threadIdx.x];
  __syncthreads();
  float2 p = points[thread()];
  float best = 1e30f;
  int chosen = 0;
  for (int c = 0; c < count; ++c) {
    float dx = p.x - cached[c].x, dy = p.y - cached[c].y, distance = dx * dx + dy * dy;
    if (distance < best) best = distance, chosen = c;
  }
  label[thread()] = chosen;
}

KERNEL skin(float4 *out, const float4 *rest, const float4 *bones, const uchar4 *joints) {
  float4 p = rest[thread()], sum = {};
  uchar4 joint = joints[thread()];
  const int used[] = {joint.x, joint.y, joint.z, joint.w};
  UNROLLED(k, 4) {
    const float4 *m = bones + 3 * used[k];
    sum.x += m[0].x * p.x + m[0].y * p.y + m[0].z * p.z + m[0].w;
    sum.y += m[1].x * p.x + m[1].y * p.y + m[1].z * p.z + m[1].w;
    sum.z += m[2].x * p.x + m[2].y * p.y + m[2].z * p.z + m[2].w;
  }
  out[thread()] = sum;
}

KERNEL trapezium(float *area, const float *__restrict__ heights, int count) {
  float sum = 0;
  for (int i = 0; i < count; ++i) sum += heights[i * 4096 + thread()];
  area[thread()] = sum / count;
}
