__global__ void shade(float *scene) { scene[threadIdx.x] = 0.0f; }

void render() {
    float *scene;
    cudaMalloc(&scene, 1024);  // expect: warning device-leak
    shade<<<1, 256>>>(scene);
}

int main() {
    for (int frame = 0; frame < 1000; frame++) render();
}
