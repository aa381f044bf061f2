// The types of CUDA's runtime and driver, and the calls that answer questions about the GPU.

typedef unsigned long long CUdeviceptr, cudaTextureObject_t, cudaSurfaceObject_t;
typedef int cudaError_t, cudaError, CUresult, CUdevice, cudaMemcpyKind, cudaLimit, cudaDataType,
    cudaDataType_t, cudaDeviceAttr, cudaFuncAttribute, cudaStreamCaptureMode, cudaStreamCaptureStatus;
typedef struct CUstream_st *cudaStream_t, *CUstream;
typedef struct CUevent_st *cudaEvent_t, *CUevent;
typedef struct CUgraph_st *cudaGraph_t, *CUgraph;
typedef struct CUgraphExec_st *cudaGraphExec_t, *CUgraphExec;
typedef struct CUmemPoolHandle_st *cudaMemPool_t, *CUmemoryPool;
typedef void *cudaArray_t, *CUcontext, *CUmodule, *CUfunction, *CUkernel, *CUlibrary, *cudaKernel_t;
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)

// A call that is given one of these is a call of that library.
struct __library_context;
typedef __library_context *cublasHandle_t, *cublasLtHandle_t, *cudnnHandle_t, *cusparseHandle_t,
    *cusolverDnHandle_t, *cusolverSpHandle_t, *curandGenerator_t, *ncclComm_t, *cufftHandle;

#define __VECTORS(T, name, pair, quad) \
    struct name##1 { T x; }; \
    struct __align__(pair) name##2 { T x, y; }; \
    struct name##3 { T x, y, z; }; \
    struct __align__(quad) name##4 { T x, y, z, w; }; \
    inline name##1 make_##name##1(T x) { return {x}; } \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; } \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
__VECTORS(signed char, char, 2, 4)
__VECTORS(unsigned char, uchar, 2, 4)
__VECTORS(short, short, 4, 8)
__VECTORS(unsigned short, ushort, 4, 8)
__VECTORS(int, int, 8, 16)
__VECTORS(unsigned, uint, 8, 16)
__VECTORS(long, long, 16, 16)
__VECTORS(unsigned long, ulong, 16, 16)
__VECTORS(long long, longlong, 16, 16)
__VECTORS(unsigned long long, ulonglong, 16, 16)
__VECTORS(float, float, 8, 16)
__VECTORS(double, double, 16, 16)
typedef float2 cuComplex, cuFloatComplex, cufftComplex;
typedef double2 cuDoubleComplex, cufftDoubleComplex;

// Their values are never followed, so their operations need no bodies.
#define __ARITHMETIC(T) \
    friend T operator+(T, T) { return {}; } \
    friend T operator-(T, T) { return {}; } \
    friend T operator*(T, T) { return {}; } \
    friend T operator/(T, T) { return {}; } \
    template <class U> T &operator+=(U) { return *this = *this + *this; } \
    template <class U> T &operator-=(U) { return *this = *this - *this; } \
    template <class U> T &operator*=(U) { return *this = *this * *this; } \
    template <class U> T &operator/=(U) { return *this = *this / *this; }
#define __SMALL_FLOAT(T, Bits) \
    struct T { \
        Bits __x; \
        static int __more; \
        T() = default; \
        T(float); \
        T(double); \
        T(int); \
        operator float() const; \
        __ARITHMETIC(T) \
    };
#define __FLOAT_PAIR(T, Half) \
    struct __align__(4) T { Half x, y; static int __more; T() = default; T(Half, Half); __ARITHMETIC(T) };
__SMALL_FLOAT(__half, unsigned short)
__SMALL_FLOAT(__nv_bfloat16, unsigned short)
__SMALL_FLOAT(__nv_fp8_e4m3, unsigned char)
__SMALL_FLOAT(__nv_fp8_e5m2, unsigned char)
__FLOAT_PAIR(__half2, __half)
__FLOAT_PAIR(__nv_bfloat162, __nv_bfloat16)
typedef __half half, nv_half, __nv_half;
typedef __half2 half2, nv_half2;
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
__half2 make_half2(__half, __half);

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    constexpr operator uint3() const { return {x, y, z}; }
};

struct cudaDeviceProp {
    int maxThreadsPerBlock, warpSize, maxThreadsDim[3], maxGridSize[3], major, minor;
    int multiProcessorCount, maxThreadsPerMultiProcessor;
    size_t sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor;
    int __more;
};
struct cudaFuncAttributes { int maxThreadsPerBlock; int __more; };
union cudaLaunchAttributeValue {
    uint3 clusterDim;
    int cooperative, sharedMemoryMode, portableClusterSizeMode, programmaticStreamSerializationAllowed;
    int __more;
};
struct cudaLaunchAttribute { int id; cudaLaunchAttributeValue val; int __more; };
struct CUlaunchAttribute { int id; cudaLaunchAttributeValue value; int __more; };
struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
    cudaLaunchAttribute *attrs;
    unsigned numAttrs;
};
struct CUlaunchConfig {
    unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
    CUstream hStream;
    CUlaunchAttribute *attrs;
    unsigned numAttrs;
};
struct cudaKernelNodeParams {
    void *func;
    dim3 gridDim, blockDim;
    unsigned sharedMemBytes;
    void **kernelParams, **extra;
};
struct cudaMemLocation { int type, id; };
struct cudaMemPoolProps { int allocType, handleTypes; cudaMemLocation location; int __more; };

// Declared, so that a deleter can point to them.
int cudaFree(void *), cudaFreeHost(void *);

// Every spelling of a launch comes down to this one.
int __launch(const void *kernel, const dim3 &grid, const dim3 &block, size_t shared, cudaStream_t stream,
             void **arguments, const cudaLaunchAttribute *attributes = nullptr, unsigned count = 0);
int __launch_cooperative(const void *kernel, const dim3 &grid, const dim3 &block, size_t shared,
                         cudaStream_t stream, void **arguments);
int __add_kernel_node(const void *kernel, const dim3 &grid, const dim3 &block, size_t shared);
inline int cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared = 0,
                            cudaStream_t stream = 0) {
    return __launch(kernel, grid, block, shared, stream, arguments);
}
inline int cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                       size_t shared = 0, cudaStream_t stream = 0) {
    return __launch_cooperative(kernel, grid, block, shared, stream, arguments);
}
inline int cudaLaunchKernelExC(const cudaLaunchConfig_t *c, const void *kernel, void **arguments) {
    return __launch(kernel, c->gridDim, c->blockDim, c->dynamicSmemBytes, c->stream, arguments, c->attrs, c->numAttrs);
}
template <class... P, class... A> int cudaLaunchKernelEx(const cudaLaunchConfig_t *c, void (*kernel)(P...), A &&...a) {
    if constexpr (sizeof...(P) == sizeof...(A)) {
        return [&](P... p) {
            void *arguments[] = {&p..., nullptr};
            return cudaLaunchKernelExC(c, kernel, arguments);
        }(std::forward<A>(a)...);
    } else {
        return cudaLaunchKernelExC(c, kernel, (void **)__any());
    }
}
inline int cuLaunchKernel(CUfunction kernel, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                          unsigned depth, unsigned shared, CUstream stream, void **arguments, void **extra) {
    return __launch(kernel, dim3(x, y, z), dim3(width, height, depth), shared, stream, arguments);
}
inline int cuLaunchCooperativeKernel(CUfunction kernel, unsigned x, unsigned y, unsigned z, unsigned width,
                                     unsigned height, unsigned depth, unsigned shared, CUstream stream, void **arguments) {
    return __launch_cooperative(kernel, dim3(x, y, z), dim3(width, height, depth), shared, stream, arguments);
}
inline int cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction kernel, void **arguments, void **extra) {
    return __launch(kernel, dim3(c->gridDimX, c->gridDimY, c->gridDimZ), dim3(c->blockDimX, c->blockDimY, c->blockDimZ),
                    c->sharedMemBytes, c->hStream, arguments, (cudaLaunchAttribute *)c->attrs, c->numAttrs);
}
// Only its sizes: the arguments may be replaced before the graph is launched.
inline int cudaGraphAddKernelNode(void *node, cudaGraph_t, const void *after, size_t, const cudaKernelNodeParams *p) {
    __forget(node), __release(p);
    return __add_kernel_node(p->func, p->gridDim, p->blockDim, p->sharedMemBytes);
}

// The C++ API takes the variable itself, so `&symbol` binds to a temporary pointer.
template <class T> int cudaMemcpyToSymbol(const T &symbol, const void *from, size_t bytes, size_t offset = 0, int kind = 1);
template <class T> int cudaMemcpyFromSymbol(void *to, const T &symbol, size_t bytes, size_t offset = 0, int kind = 2);
template <class T> int cudaMemcpyToSymbolAsync(const T &symbol, const void *from, size_t bytes, size_t offset = 0, int kind = 1, cudaStream_t = 0);
template <class T> int cudaMemcpyFromSymbolAsync(void *to, const T &symbol, size_t bytes, size_t offset = 0, int kind = 2, cudaStream_t = 0);
template <class T> int cudaGetSymbolAddress(void *address, const T &symbol);
template <class T> int cudaGetSymbolSize(size_t *bytes, const T &symbol);

inline int cudaGetDeviceProperties(cudaDeviceProp *p, int device) {
    __forget(p);
    p->maxThreadsPerBlock = p->maxThreadsDim[0] = p->maxThreadsDim[1] = 1024;
    p->maxThreadsDim[2] = 64;
    p->maxGridSize[0] = INT_MAX;
    p->maxGridSize[1] = p->maxGridSize[2] = 65535;
    p->warpSize = 32;
    p->sharedMemPerBlock = 49152;
    p->major = __property(1, 99), p->minor = __property(0, 9);
    p->multiProcessorCount = __property(1, 1024);
    p->maxThreadsPerMultiProcessor = __property(1024, 2048);
    p->sharedMemPerBlockOptin = __property(49152, INT_MAX);
    p->sharedMemPerMultiprocessor = __property(49152, INT_MAX);
    return 0;
}
inline int cudaDeviceGetAttribute(int *value, int attribute, int device) {
    const int same_on_all[] = {0, 1024, 1024, 1024, 64, INT_MAX, 65535, 65535, 49152, 65536, 32};
    if (!__is_constant(attribute)) *value = __property(0, INT_MAX);
    else if (attribute <= cudaDevAttrWarpSize) *value = same_on_all[attribute];
    else if (attribute == cudaDevAttrMultiProcessorCount) *value = __property(1, 1024);
    else *value = __property(0, INT_MAX);
    return 0;
}
inline int cuDeviceGetAttribute(int *value, int attribute, int device) {
    return cudaDeviceGetAttribute(value, attribute, device);
}
int __block_size(const void *kernel, int most);
inline int cudaFuncGetAttributes(cudaFuncAttributes *p, const void *kernel) {
    __forget(p);
    p->maxThreadsPerBlock = __block_size(kernel, 0);
    return 0;
}
inline int cudaOccupancyMaxPotentialBlockSize(int *grid, int *block, const void *kernel, size_t shared = 0, int most = 0) {
    *grid = __property(1, INT_MAX), *block = __block_size(kernel, most);
    return 0;
}
inline int cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int threads, size_t shared) {
    *blocks = __is_constant(threads) && threads > 1024 ? 0 : __property(0, 32);
    return 0;
}
