// Integer kernels of several shapes. The estimator's constants were not fitted to them.
#ifndef CAP
#define CAP
#endif
#define KERNEL __global__ void CAP
#define UNROLLED(i, n) _Pragma("unroll") for (int i = 0; i < (n); ++i)

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <int WIDTH>
KERNEL edit_distance(int *distance, const char *words, const char *text, int length) {
  int row[WIDTH + 1], word[WIDTH];
  UNROLLED(i, WIDTH) word[i] = words[thread() * WIDTH + i];
  UNROLLED(i, WIDTH + 1) row[i] = i;
#pragma unroll 1
  for (int n = 0; n < length; ++n) {
    int diagonal = row[0]++;
    UNROLLED(i, WIDTH) {
      int best = min(diagonal + (word[i] != text[n]), min(row[i], row[i + 1]) + 1);
      diagonal = row[i + 1];
      row[i + 1] = best;
    }
  }
  distance[thread()] = row[WIDTH];
}
template __global__ void edit_distance<8>(int *, const char *, const char *, int);
template __global__ void edit_distance<32>(int *, const char *, const char *, int);

KERNEL knapsack(int *value, const int2 *items, int count) {
  int best[300] = {};
  for (int i = 0; i < count; ++i) {
    int2 item = items[thread() * count + i];
    for (int room = 299; room >= item.x; --room)
      best[room] = max(best[room], best[room - item.x] + item.y);
  }
  value[thread()] = best[299];
}

KERNEL collatz(unsigned *longest, unsigned long long first) {
  unsigned steps = 0;
  for (auto n = first + thread(); n > 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2;
  atomicMax(longest, steps);
}

KERNEL life(unsigned char *next, const unsigned char *cells, int width, int height) {
  int x = thread() % width, y = thread() / width, around = 0;
  UNROLLED(dy, 3) UNROLLED(dx, 3)
    around += cells[(y + dy + height - 1) % height * width + (x + dx + width - 1) % width];
  next[thread()] = around == 3 || (around == 4 && cells[thread()]);
}

KERNEL find_roots(int *parent, int count) {
  for (int node = thread(); node < count; node += gridDim.x * blockDim.x) {
    int root = node;
    while (parent[root] != root) root = parent[root];
    parent[node] = root;
  }
}

__device__ __noinline__ unsigned spread(unsigned bits) {
  bits = (bits | bits << 8) & 0x00ff00ff;
  bits = (bits | bits << 4) & 0x0f0f0f0f;
  bits = (bits | bits << 2) & 0x33333333;
  return (bits | bits << 1) & 0x55555555;
}

KERNEL morton(unsigned *codes, const ushort2 *places) {
  ushort2 place = places[thread()];
  codes[thread()] = spread(place.x) | spread(place.y) << 1;
}
