// A program whose kernel hands the host a pointer from the device heap.

extern "C" __global__ void hand_over(int **out) {
  int *block = (int *)malloc(64);
  if (block) *out = block;
}

int main() {
  int **out;
  cudaMalloc(&out, sizeof *out);
  hand_over<<<1, 1>>>(out);
  return cudaDeviceSynchronize();
}
