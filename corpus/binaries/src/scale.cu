// Three instances of a template, two of which compile to the same instructions.

template <typename T> __global__ void scale(T *data, T factor) { data[threadIdx.x] *= factor; }

template __global__ void scale(float *, float);
template __global__ void scale(int *, int);
template __global__ void scale(unsigned *, unsigned);
