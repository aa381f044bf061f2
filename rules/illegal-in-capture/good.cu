__global__ void twice(float *cells) { cells[threadIdx.x] *= 2; }

void step(float *cells, cudaStream_t stream) {
    cudaStreamCaptureStatus status;
    cudaStreamIsCapturing(stream, &status);
    twice<<<1, 32, 0, stream>>>(cells);
    if (status == cudaStreamCaptureStatusNone) cudaStreamSynchronize(stream);
}

void asks(float *cells) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaStreamCreateWithFlags(&stream, cudaStreamDefault);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    step(cells, stream);
    cudaStreamEndCapture(stream, &graph);
}

void relaxed(float *cells) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaStreamCreateWithFlags(&stream, cudaStreamDefault);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    cudaMalloc(&cells, 128);
    cudaFree(cells);
    cudaStreamEndCapture(stream, &graph);
}

void non_blocking(float *cells) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMemset(cells, 0, 128);
    cudaStreamEndCapture(stream, &graph);
}
