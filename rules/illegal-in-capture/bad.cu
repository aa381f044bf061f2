__global__ void twice(float *cells) { cells[threadIdx.x] *= 2; }

void step(float *cells, cudaStream_t stream) {
    twice<<<1, 32, 0, stream>>>(cells);
    cudaStreamSynchronize(stream);  // expect: error illegal-in-capture "cudaErrorStreamCaptureUnsupported"
}

void waits(float *cells) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaStreamCreateWithFlags(&stream, cudaStreamDefault);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    step(cells, stream);
    cudaStreamEndCapture(stream, &graph);
}

void allocates(float *cells) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaStreamCreateWithFlags(&stream, cudaStreamDefault);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMalloc(&cells, 128);  // expect: error illegal-in-capture "in this mode"
    cudaFree(cells);
    cudaStreamEndCapture(stream, &graph);
}

void clears(float *cells) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaStreamCreateWithFlags(&stream, cudaStreamDefault);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMemset(cells, 0, 128);  // expect: warning illegal-in-capture "legacy stream"
    cudaStreamEndCapture(stream, &graph);
}
