__global__ void stage(int count) {
    extern __shared__ float staged[];
    if (threadIdx.x < count) staged[threadIdx.x] = 0;
}

void staged(int count) {
    stage<<<1, 32, count * sizeof(float)>>>(count);  // expect: note input-limit "once `count` passes 12,288"
}
