struct Track { float *points; };

__global__ void trace(Track *track) {
    track->points = (float *)malloc(256);
    if (track->points) track->points[0] = 1.0f;
}

int main() {
    Track *on_device, track;
    float points[64];
    cudaMalloc(&on_device, sizeof(Track));
    trace<<<1, 1>>>(on_device);
    cudaMemcpy(&track, on_device, sizeof(Track), cudaMemcpyDeviceToHost);
    cudaMemcpy(points, track.points, 256, cudaMemcpyDeviceToHost);  // expect: error device-heap-host-access
}
