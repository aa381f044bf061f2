// The types of CUDA and of the standard library, as far as the interpreter needs them.
// Names that start with two underscores are built into it.

typedef unsigned int uint;
typedef unsigned short ushort;
typedef unsigned long ulong, CUdeviceptr, cudaTextureObject_t, cudaSurfaceObject_t;
typedef int cudaError_t, cudaError, CUresult, CUdevice, cudaMemcpyKind, cudaLimit;
typedef void *cudaStream_t, *cudaEvent_t, *cudaArray_t, *cudaGraph_t, *cudaGraphExec_t, *CUstream,
    *CUevent, *CUcontext, *CUmodule, *CUfunction, *cublasHandle_t;

enum { cudaSuccess = 0, CUDA_SUCCESS = 0, EXIT_SUCCESS = 0, EXIT_FAILURE = 1, warpSize = 32 };
enum { INT_MAX = 2147483647, INT32_MAX = INT_MAX, RAND_MAX = INT_MAX, INT_MIN = -INT_MAX - 1 };
enum { CHAR_BIT = 8, UCHAR_MAX = 255, UINT8_MAX = 255, SHRT_MAX = 32767, USHRT_MAX = 65535, UINT16_MAX = 65535 };
const unsigned UINT_MAX = 4294967295u, UINT32_MAX = UINT_MAX;
enum {
    cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice,
    cudaMemcpyDefault
};
enum { cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize, cudaLimitDevRuntimeSyncDepth,
    cudaLimitDevRuntimePendingLaunchCount, cudaLimitMaxL2FetchGranularity, cudaLimitPersistingL2CacheSize };
enum { CU_LIMIT_STACK_SIZE, CU_LIMIT_PRINTF_FIFO_SIZE, CU_LIMIT_MALLOC_HEAP_SIZE };
enum {
    cudaFuncAttributeMaxDynamicSharedMemorySize = 8, cudaFuncAttributePreferredSharedMemoryCarveout = 9,
    cudaFuncAttributeNonPortableClusterSizeAllowed = 14,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT = 9,
    CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14
};
enum {
    cudaDevAttrMaxThreadsPerBlock = 1, cudaDevAttrMaxBlockDimX, cudaDevAttrMaxBlockDimY, cudaDevAttrMaxBlockDimZ,
    cudaDevAttrMaxGridDimX, cudaDevAttrMaxGridDimY, cudaDevAttrMaxGridDimZ, cudaDevAttrMaxSharedMemoryPerBlock,
    cudaDevAttrTotalConstantMemory, cudaDevAttrWarpSize, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 1
};
enum { cudaLaunchAttributeClusterDimension = 4, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION = 4 };

#define VECTORS(T, name, pair, quad) \
    struct name##1 { T x; }; \
    struct __align__(pair) name##2 { T x, y; }; \
    struct name##3 { T x, y, z; }; \
    struct __align__(quad) name##4 { T x, y, z, w; }; \
    name##2 make_##name##2(T x, T y) { return {x, y}; } \
    name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
    name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(char, char, 2, 4)
VECTORS(unsigned char, uchar, 2, 4)
VECTORS(short, short, 4, 8)
VECTORS(unsigned short, ushort, 4, 8)
VECTORS(int, int, 8, 16)
VECTORS(unsigned, uint, 8, 16)
VECTORS(long, longlong, 16, 16)
VECTORS(unsigned long, ulonglong, 16, 16)
VECTORS(float, float, 8, 16)
VECTORS(double, double, 16, 16)
struct __half { unsigned short bits; };
struct __align__(4) __half2 { __half x, y; };
typedef __half half, __nv_bfloat16, nv_bfloat16;
typedef __half2 half2, __nv_bfloat162, nv_bfloat162;
typedef float2 cuComplex, cuFloatComplex, cufftComplex;
typedef double2 cuDoubleComplex, cufftDoubleComplex;
template <class T> T __ldg(const T *p) { return *p; }

struct dim3 {
    unsigned x, y, z;
    dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
};

// Each has more members than these, which `__more` stands for.
struct cudaDeviceProp {
    int maxThreadsPerBlock, warpSize, maxThreadsDim[3], maxGridSize[3], major, minor, multiProcessorCount;
    size_t sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor;
    __more rest;
};
struct cudaFuncAttributes { int maxThreadsPerBlock; __more rest; };
struct cudaLaunchAttribute { int id; struct { uint3 clusterDim; __more rest; } val; };
struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
    cudaLaunchAttribute *attrs;
    unsigned numAttrs;
};
struct cudaKernelNodeParams {
    void *func;
    dim3 gridDim, blockDim;
    unsigned sharedMemBytes;
    void **kernelParams, **extra;
};

int cudaGetDeviceProperties(cudaDeviceProp *p, int device) {
    __forget(p);
    p->maxThreadsPerBlock = p->maxThreadsDim[0] = p->maxThreadsDim[1] = 1024;
    p->maxThreadsDim[2] = 64;
    p->maxGridSize[0] = INT_MAX;
    p->maxGridSize[1] = p->maxGridSize[2] = 65535;
    p->warpSize = 32;
    p->sharedMemPerBlock = 49152;
    p->major = __property(), p->minor = __property(), p->multiProcessorCount = __property();
    p->sharedMemPerBlockOptin = __property(), p->sharedMemPerMultiprocessor = __property();
    return 0;
}
int cudaDeviceGetAttribute(int *value, int attribute, int device) {
    const int same_on_all[] = {0, 1024, 1024, 1024, 64, INT_MAX, 65535, 65535, 49152, 65536, 32};
    *value = __is_constant(attribute) && attribute <= 10 ? same_on_all[attribute] : __property();
    return 0;
}
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    return cudaDeviceGetAttribute(value, attribute, device);
}
template <class K> int cudaFuncGetAttributes(cudaFuncAttributes *p, K kernel) {
    __forget(p);
    p->maxThreadsPerBlock = __block_size(kernel, 0);
    return 0;
}
template <class K>
int cudaOccupancyMaxPotentialBlockSize(int *grid, int *block, K kernel, size_t shared = 0, int most = 0) {
    *grid = __property();
    *block = __block_size(kernel, most);
    return 0;
}

template <class K>
int cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, K kernel, int threads, size_t shared) {
    if (__is_constant(threads) && threads > 1024) *blocks = 0;
    else *blocks = __any();
    return 0;
}

namespace cooperative_groups {
struct thread_block {
    void sync() { __syncthreads(); }
    unsigned thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
    unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
    unsigned num_threads() { return size(); }
    dim3 thread_index() { return threadIdx; }
    dim3 group_index() { return blockIdx; }
};
thread_block this_thread_block() { return {}; }
template <class G> void sync(G &group) { group.sync(); }
}

namespace std {
template <class T> void swap(T &a, T &b) { T held = move(a); a = move(b); b = move(held); }
template <class T, class U> T exchange(T &a, U b) { T held = move(a); a = b; return held; }
template <class T> T clamp(T value, T least, T most) { return min(max(value, least), most); }
template <class A, class B> struct pair { A first; B second; };
template <class A, class B> pair<A, B> make_pair(A a, B b) { return {move(a), move(b)}; }
template <class A, class B = char, class C = char, class D = char, class E = char>
struct tuple { A a; B b; C c; D d; E e; __more rest; };
template <class A, class B> tuple<A, B> make_tuple(A a, B b) { return {move(a), move(b)}; }
template <class A, class B, class C> tuple<A, B, C> make_tuple(A a, B b, C c) { return {move(a), move(b), move(c)}; }
template <class A, class B, class C, class D> tuple<A, B, C, D> make_tuple(A a, B b, C c, D d) {
    return {move(a), move(b), move(c), move(d)};
}
template <int I, class T> auto &get(T &whole) { return __part(whole, I); }
template <class A, class B> struct __tied_two {
    A &a; B &b;
    template <class T> void operator=(T &&from) { a = __part(from, 0), b = __part(from, 1); }
};
template <class A, class B, class C> struct __tied_three {
    A &a; B &b; C &c;
    template <class T> void operator=(T &&from) { a = __part(from, 0), b = __part(from, 1), c = __part(from, 2); }
};
template <class A, class B> __tied_two<A, B> tie(A &a, B &b) { return {a, b}; }
template <class A, class B, class C> __tied_three<A, B, C> tie(A &a, B &b, C &c) { return {a, b, c}; }
template <class T, T V> struct integral_constant { static constexpr T value = V; operator T() { return V; } };
template <bool V> using bool_constant = integral_constant<bool, V>;
typedef bool_constant<true> true_type;
typedef bool_constant<false> false_type;
template <class A, class B> struct is_same : false_type {};
template <class A> struct is_same<A, A> : true_type {};
template <class A, class B> constexpr bool is_same_v = is_same<A, B>::value;
void *align(size_t alignment, size_t bytes, void *&start, size_t &room) {
    __release(start);
    room = __any();
    return start = __any();
}
template <class T> struct numeric_limits { static T max() { return __largest(T()); } };
template <class I, class F> void for_each(I first, I last, F f) {
    if (__is_on_host(first)) for (long i = 0; i < last - first; ++i) f(first[i]);
    else __unseen(first, last, f);
}
template <class T> struct complex { T re, im; };
typedef unsigned char byte;

#define SEQUENCE(T, start, count) \
    T *data() { return start; } \
    T *begin() { return start; } \
    T *end() { return start + count; } \
    size_t size() { return count; } \
    bool empty() { return count == 0; } \
    T &operator[](size_t i) { return start[i]; } \
    T &at(size_t i) { return start[i]; } \
    T &front() { return start[0]; } \
    T &back() { return start[count - 1]; }

template <class T, size_t N> struct array { T items[N]; SEQUENCE(T, items, N) };

// Its elements are never destroyed, and count as still in use. An allocator makes their space unknown.
template <class T, class A = void> struct vector {
    T *items;
    size_t count;
    void *end_of_room;
    vector() : items((T *)__resize(malloc(0), __any())), count(0) {}
    vector(size_t n) : items((T *)malloc(n * sizeof(T))), count(n) { __forget(items); }
    vector(size_t n, const T &value) : vector(n) {}
    vector(const vector &other) : vector(other.count) { memcpy(items, other.items, count * sizeof(T)); }
    vector(vector &&other) : items(other.items), count(other.count) { __forget(&other); }
    ~vector() { __release(items); }
    vector &operator=(const vector &other) {
        items = (T *)malloc(other.count * sizeof(T)), count = other.count;
        memcpy(items, other.items, count * sizeof(T));
        return *this;
    }
    void resize(size_t n) { items = (T *)__resize(items, n * sizeof(T)), count = n; }
    void resize(size_t n, const T &value) { resize(n); __forget(items); }
    void assign(size_t n, const T &value) { resize(n, value); }
    void reserve(size_t n) { items = (T *)__resize(items, __any()); }
    void clear() { reserve(0), count = 0; }
    void push_back(T &&value) { reserve(0); new (items + count++) T(forward<T>(value)); }
    template <class... A> T &emplace_back(A &&...a) { reserve(0); return *new (items + count++) T(a...); }
    SEQUENCE(T, items, count)
};

template <class T, class A = void> using deque = vector<T, A>;

struct string {
    char *items;
    size_t count;
    __more rest;
    string() { resize(0); }
    string(const char *text) { resize(strlen(text)); }
    string(size_t n, char filler) { resize(n); }
    string(const string &other) { resize(other.count); }
    string &operator=(const string &other) { resize(other.count); return *this; }
    void resize(size_t n) { items = (char *)malloc(n + 1), count = n; __forget(items); }
    char *c_str() { return items; }
    size_t length() { return count; }
    SEQUENCE(char, items, count)
};

template <class T> struct default_delete { void operator()(T *p) { delete p; } };

#define HANDLE \
    T *get() { return held; } \
    T *operator->() { return held; } \
    auto &operator*() { return *held; } \
    auto &operator[](size_t i) { return held[i]; } \
    operator bool() { return held; }

template <class T, class D = default_delete<T>> struct unique_ptr {
    T *held;
    D deleter;
    __more rest;
    unique_ptr(T *p = nullptr) : held(p) {}
    unique_ptr(T *p, D d) : held(p), deleter(d) {}
    unique_ptr(unique_ptr &&other) : held(other.release()), deleter(other.deleter) {}
    ~unique_ptr() { reset(); }
    unique_ptr &operator=(unique_ptr &&other) { reset(other.release()); deleter = other.deleter; return *this; }
    T *release() { T *p = held; held = nullptr; return p; }
    void reset(T *p = nullptr) { T *old = held; held = p; if (old) deleter(old); }
    HANDLE
};
template <class T, class... A> unique_ptr<T> make_unique(A &&...a) { return unique_ptr<T>(new T(a...)); }

// Its owners are not counted, so what it holds is never freed and never lost.
template <class T> struct shared_ptr {
    T *held;
    void *count;
    shared_ptr(T *p = nullptr) : held(p) {}
    template <class D> shared_ptr(T *p, D d) : held(p) {}
    ~shared_ptr() { __release(held); }
    void reset(T *p = nullptr, ...) { __release(held); held = p; }
    HANDLE
};
template <class T, class... A> shared_ptr<T> make_shared(A &&...a) { return shared_ptr<T>(new T(a...)); }
}

namespace thrust {
template <class T, class A = void> using host_vector = std::vector<T, A>;
template <class T> struct device_ptr {
    T *held;
    device_ptr(T *p = nullptr) : held(p) {}
    T *get() { return held; }
    device_ptr operator+(long n) { return device_ptr(held + n); }
};
template <class T> device_ptr<T> device_pointer_cast(T *p) { return device_ptr<T>(p); }
template <class T> T *raw_pointer_cast(device_ptr<T> p) { return p.held; }
template <class T> struct device_vector {
    T *items;
    size_t count;
    __more rest;
    device_vector(size_t n = 0) { resize(n); }
    device_vector(size_t n, const T &value) { resize(n); }
    device_vector(const std::vector<T> &other) { resize(other.count); }
    device_vector(const device_vector &other) { resize(other.count); }
    device_vector &operator=(const device_vector &other) { resize(other.count); return *this; }
    ~device_vector() { cudaFree(items); }
    void resize(size_t n) { cudaMalloc(&items, n * sizeof(T)); __release(items); count = n; }
    size_t size() { return count; }
    device_ptr<T> data() { return device_ptr<T>(items); }
    device_ptr<T> begin() { return data(); }
    device_ptr<T> end() { return device_ptr<T>(items + count); }
    auto operator[](size_t i) { return __any(); }
};
}
