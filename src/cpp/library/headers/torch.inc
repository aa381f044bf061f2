// PyTorch's tensors, its checks and its dispatch on types.

#define TORCH_CHECK(condition, ...) if (!(condition)) { throw 0; }
#define TORCH_CHECK_VALUE TORCH_CHECK
#define TORCH_CHECK_TYPE TORCH_CHECK
#define TORCH_CHECK_INDEX TORCH_CHECK
#define TORCH_CHECK_ARG TORCH_CHECK
#define TORCH_CHECK_NOT_IMPLEMENTED TORCH_CHECK
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define STD_TORCH_CHECK TORCH_CHECK
#define AT_ASSERT TORCH_CHECK
#define AT_ASSERTM TORCH_CHECK
#define AT_CHECK TORCH_CHECK
#define TORCH_CHECK_EQ(a, b) TORCH_CHECK((a) == (b))
#define TORCH_CHECK_NE(a, b) TORCH_CHECK((a) != (b))
#define TORCH_CHECK_LE(a, b) TORCH_CHECK((a) <= (b))
#define TORCH_CHECK_LT(a, b) TORCH_CHECK((a) < (b))
#define TORCH_CHECK_GE(a, b) TORCH_CHECK((a) >= (b))
#define TORCH_CHECK_GT(a, b) TORCH_CHECK((a) > (b))
#define AT_ERROR(...) do { throw 0; } while (false)
#define C10_THROW_ERROR(...) throw 0
#define TORCH_WARN(...) ;
#define TORCH_WARN_ONCE(...) ;
#define C10_CUDA_CHECK(...) do { if ((__VA_ARGS__) != 0) throw 0; } while (false)
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define THCudaCheck C10_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
#define CUDA_KERNEL_ASSERT(...) if (!(__VA_ARGS__)) { __assert_fail(); }
#define C10_WARP_SIZE 32
#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#define C10_LAUNCH_BOUNDS_1(threads) __launch_bounds__(threads)
#define C10_LAUNCH_BOUNDS_2(threads, blocks) __launch_bounds__(threads, blocks)
#define C10_LIKELY(...) (__VA_ARGS__)
#define C10_UNLIKELY(...) (__VA_ARGS__)
#define TORCH_API
#define CUDA_KERNEL_LOOP_TYPE(i, n, type) \
    int64_t __index = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; \
    for (type i = __index; __index < (n); __index += blockDim.x * gridDim.x, i = __index)
#define CUDA_KERNEL_LOOP(i, n) CUDA_KERNEL_LOOP_TYPE(i, n, int)

#define AT_PRIVATE_CASE_TYPE_USING_HINT(kind, name, ...) \
    case kind: { using name = typename ::c10::__type_of<kind>::type; return __VA_ARGS__(); }
#define AT_DISPATCH_CASE(kind, ...) AT_PRIVATE_CASE_TYPE_USING_HINT(kind, scalar_t, __VA_ARGS__)
#define AT_DISPATCH_SWITCH(kind, name, ...) \
    [&] { switch ((::c10::ScalarType)(kind)) { __VA_ARGS__ default: throw 0; } }()
#define AT_DISPATCH_CASE_FLOATING_TYPES(...) \
    AT_DISPATCH_CASE(::c10::kFloat, __VA_ARGS__) AT_DISPATCH_CASE(::c10::kDouble, __VA_ARGS__)
#define AT_DISPATCH_CASE_REDUCED_FLOATING_TYPES(...) \
    AT_DISPATCH_CASE(::c10::kHalf, __VA_ARGS__) AT_DISPATCH_CASE(::c10::kBFloat16, __VA_ARGS__)
// The narrowest and the widest stand for the other integers.
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...) \
    AT_DISPATCH_CASE(::c10::kByte, __VA_ARGS__) AT_DISPATCH_CASE(::c10::kLong, __VA_ARGS__)
#define AT_DISPATCH_CASE_ALL_TYPES(...) \
    AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__)
#define __DISPATCH0(cases, kind, name, ...) AT_DISPATCH_SWITCH(kind, name, cases(__VA_ARGS__))
#define __DISPATCH1(cases, a, kind, name, ...) \
    AT_DISPATCH_SWITCH(kind, name, cases(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__))
#define __DISPATCH2(cases, a, b, kind, name, ...) \
    AT_DISPATCH_SWITCH(kind, name, cases(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__) AT_DISPATCH_CASE(b, __VA_ARGS__))
#define __DISPATCH3(cases, a, b, c, ...) __DISPATCH2(cases, a, b, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES(...) __DISPATCH0(AT_DISPATCH_CASE_FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND(...) __DISPATCH1(AT_DISPATCH_CASE_FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(...) __DISPATCH2(AT_DISPATCH_CASE_FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND3(...) __DISPATCH3(AT_DISPATCH_CASE_FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...) AT_DISPATCH_FLOATING_TYPES_AND(::c10::kHalf, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_AND_COMPLEX_TYPES AT_DISPATCH_FLOATING_TYPES
#define AT_DISPATCH_FLOATING_AND_COMPLEX_TYPES_AND1 AT_DISPATCH_FLOATING_TYPES_AND
#define AT_DISPATCH_FLOATING_AND_COMPLEX_TYPES_AND2 AT_DISPATCH_FLOATING_TYPES_AND2
#define AT_DISPATCH_REDUCED_FLOATING_TYPES(...) __DISPATCH0(AT_DISPATCH_CASE_REDUCED_FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(...) __DISPATCH0(AT_DISPATCH_CASE_INTEGRAL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES_AND(...) __DISPATCH1(AT_DISPATCH_CASE_INTEGRAL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES(...) __DISPATCH0(AT_DISPATCH_CASE_ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND(...) __DISPATCH1(AT_DISPATCH_CASE_ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND2(...) __DISPATCH2(AT_DISPATCH_CASE_ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND3(...) __DISPATCH3(AT_DISPATCH_CASE_ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND_COMPLEX AT_DISPATCH_ALL_TYPES
#define AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND AT_DISPATCH_ALL_TYPES_AND
#define AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND2 AT_DISPATCH_ALL_TYPES_AND2
#define AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND3 AT_DISPATCH_ALL_TYPES_AND3
#define AT_DISPATCH_INDEX_TYPES(kind, name, ...) AT_DISPATCH_SWITCH(kind, name, \
    AT_PRIVATE_CASE_TYPE_USING_HINT(::c10::kInt, index_t, __VA_ARGS__) \
    AT_PRIVATE_CASE_TYPE_USING_HINT(::c10::kLong, index_t, __VA_ARGS__))
// Its list of types is not read.
#define AT_WRAP(...) __VA_ARGS__
#define AT_DISPATCH_V2(kind, name, body, ...) [&] { using scalar_t = __some_type; return body(); }()

// Python calls what they bind, which is checked as any function is that nothing calls.
#define PYBIND11_MODULE(name, module) void __bindings(__module module)
#define TORCH_LIBRARY(name, module) void __bindings(__module module)
#define TORCH_LIBRARY_FRAGMENT TORCH_LIBRARY
#define TORCH_LIBRARY_IMPL(name, key, module) void __bindings(__module module)

long __extent(long size), __rank(long rank);
void __data_taken(const void *tensor), __layout_looked_at(const void *tensor), __select_device(), *__fresh_memory();
void __data_spans(const void *data, size_t element_bytes, const long *rank, const long *count, const long *sizes);

namespace c10 {
using std::optional; using std::nullopt; using std::complex;
__SMALL_FLOAT(Half, unsigned short)
__SMALL_FLOAT(BFloat16, unsigned short)
__SMALL_FLOAT(Float8_e4m3fn, unsigned char)
__SMALL_FLOAT(Float8_e5m2, unsigned char)

enum class ScalarType : signed char {
    Byte, Char, Short, Int, Long, Half, Float, Double, ComplexHalf, ComplexFloat, ComplexDouble, Bool,
    QInt8, QUInt8, QInt32, BFloat16, Float8_e5m2 = 23, Float8_e4m3fn, UInt16 = 27, UInt32, UInt64
};
template <ScalarType> struct __type_of { using type = __some_type; };
#define __SCALAR(name, T) \
    constexpr ScalarType k##name = ScalarType::name; \
    template <> struct __type_of<ScalarType::name> { using type = T; };
__SCALAR(Byte, uint8_t) __SCALAR(Char, int8_t) __SCALAR(Short, int16_t) __SCALAR(Int, int)
__SCALAR(Long, int64_t) __SCALAR(Half, Half) __SCALAR(Float, float) __SCALAR(Double, double)
__SCALAR(Bool, bool) __SCALAR(BFloat16, BFloat16) __SCALAR(Float8_e5m2, Float8_e5m2)
__SCALAR(Float8_e4m3fn, Float8_e4m3fn)

template <class T> struct ArrayRef {
    using __is_handle = void;
    const T *items;
    size_t count;
    static int __more;
    ArrayRef() : items(nullptr), count(0) {}
    ArrayRef(const T &only) : items(&only), count(1) {}
    ArrayRef(const T *first, size_t n) : items(first), count(n) {}
    ArrayRef(std::initializer_list<T> all) : items(all.begin()), count(all.size()) {}
    ArrayRef(const std::vector<T> &all) : items(all.data()), count(all.size()) {}
    __SEQUENCE(T, items, count)
};
using IntArrayRef = ArrayRef<int64_t>;
// A product of some of a tensor's sizes is as free as they are.
inline long size_to_dim_(int, IntArrayRef) { return __extent(__input()); }
inline long size_from_dim_(int, IntArrayRef) { return __extent(__input()); }
inline long size_between_dim_(int, int, IntArrayRef) { return __extent(__input()); }
template <class... Sizes> long multiply_integers(const Sizes &...) { return __extent(__input()); }
template <class To, class From> To checked_convert(From value, const char *) { return value; }

namespace cuda {
struct CUDAStream {
    using __is_handle = void;
    cudaStream_t handle;
    static int __more;
    operator cudaStream_t() const { return handle; }
    cudaStream_t stream() const { return handle; }
};
cudaStream_t __current_stream();
inline CUDAStream getCurrentCUDAStream(...) { return {__current_stream()}; }
inline void set_device(...) { __select_device(); }
}
struct DeviceGuard { static int __more; DeviceGuard(...) { __select_device(); } ~DeviceGuard() { __select_device(); } };
using OptionalDeviceGuard = DeviceGuard;
namespace cuda { using CUDAGuard = DeviceGuard; using OptionalCUDAGuard = DeviceGuard; using CUDAStreamGuard = DeviceGuard; }
}

namespace at {
using namespace c10;
template <class T> struct __wider { using type = T; };
template <> struct __wider<Half> { using type = float; };
template <> struct __wider<BFloat16> { using type = float; };
template <class T> using opmath_type = typename __wider<T>::type;
template <class T, bool is_cuda> using acc_type = std::conditional_t<std::is_integral_v<T>, int64_t, opmath_type<T>>;
template <class T> T ceil_div(T a, T b) { return (a + b - 1) / b; }
template <class T> T round_up(T a, T b) { return ceil_div(a, b) * b; }

template <class T> struct DefaultPtrTraits {};
template <class T> struct RestrictPtrTraits {};
template <class T, size_t N, class Index> struct __accessor {
    T *items;
    Index sizes_[N], strides_[N];
    static int __more;
    T *data() const { return items; }
    Index size(Index axis) const { return sizes_[axis]; }
    Index stride(Index axis) const { return strides_[axis]; }
    decltype(auto) operator[](Index i) const {
        if constexpr (N == 1) return items[strides_[0] * i];
        else {
            __accessor<T, N - 1, Index> inner;
            inner.items = items + strides_[0] * i;
            memcpy(inner.sizes_, sizes_ + 1, sizeof(inner.sizes_));
            memcpy(inner.strides_, strides_ + 1, sizeof(inner.strides_));
            return inner;
        }
    }
};
template <class T, size_t N, template <class> class = DefaultPtrTraits> using PackedTensorAccessor32 = __accessor<T, N, int>;
template <class T, size_t N, template <class> class = DefaultPtrTraits> using PackedTensorAccessor64 = __accessor<T, N, long>;
template <class T, size_t N, template <class> class = DefaultPtrTraits, class Index = long> using GenericPackedTensorAccessor = __accessor<T, N, Index>;
template <class T, size_t N, template <class> class = DefaultPtrTraits, class Index = long> using PackedTensorAccessor = __accessor<T, N, Index>;
template <class T, size_t N, template <class> class = DefaultPtrTraits, class Index = long> using TensorAccessor = __accessor<T, N, Index>;

constexpr int __MAX_RANK = 8;
// While the rank is not known, an axis that is counted from the end has a size of its own.
struct __tensor {
    long rank, count, sizes[2 * __MAX_RANK], strides[2 * __MAX_RANK];
    void *data;
    ScalarType kind;
    bool is_defined, is_dense, is_on_gpu;
};
// Nothing that is out of view changes what it points to.
const __tensor *__frozen(const __tensor *);

// The cell of an axis.
inline long __cell(long axis, long rank) {
    if (__is_constant(rank)) return axis >= 0 ? axis : rank + axis;
    if (__is_constant(axis - rank)) return 2 * __MAX_RANK + (axis - rank);
    return axis >= 0 ? axis : 2 * __MAX_RANK + axis;
}
struct __shape : IntArrayRef {
    using __is_handle = void;
    static int __more;
    __shape(const long *sizes, size_t rank) : IntArrayRef(sizes, rank) {}
    long operator[](long axis) const { return __extent(items[__cell(axis, count)]); }
    long at(long axis) const { return (*this)[axis]; }
    long back() const { return (*this)[-1]; }
};
// A size that nothing in view bounds, and that has no name yet.
long __free_size();

struct Tensor {
    using __is_handle = void;
    const __tensor *held;
    static int __more;
    Tensor() : held((__tensor *)__any()) {}
    explicit Tensor(const __tensor *made) : held(made) {}
    const __tensor &self() const { return *__frozen(held); }
    long cell(long axis) const { return __cell(axis, dim()); }
    long dim() const { return __rank(self().rank); }
    long ndimension() const { return dim(); }
    long size(long axis) const { return __extent(self().sizes[cell(axis)]); }
    long stride(long axis) const { __layout_looked_at(held); return __extent(self().strides[cell(axis)]); }
    __shape sizes() const { return {self().sizes, (size_t)dim()}; }
    IntArrayRef strides() const { __layout_looked_at(held); return {self().strides, (size_t)dim()}; }
    long numel() const {
        if (!__is_constant(dim())) return __extent(self().count);
        long count = 1;
        for (int axis = 0; axis < dim(); axis++) count *= size(axis);
        return count;
    }
    ScalarType scalar_type() const { return self().kind; }
    ScalarType dtype() const { return self().kind; }
    bool defined() const { return self().is_defined; }
    bool is_cuda() const { return self().is_on_gpu; }
    bool is_contiguous(...) const { __layout_looked_at(held); return self().is_dense; }
    long element_size() const { return __property(1, 16); }
    void *__data(size_t element_bytes) const {
        __data_taken(held);
        __data_spans(self().data, element_bytes, &self().rank, &self().count, self().sizes);
        return self().data;
    }
    void *data_ptr() const { return __data(0); }
    template <class T> T *data_ptr() const { return (T *)__data(sizeof(T)); }
    template <class T> T *data() const { return data_ptr<T>(); }
    template <class T> T *mutable_data_ptr() const { return data_ptr<T>(); }
    template <class T> const T *const_data_ptr() const { return data_ptr<T>(); }

    template <class T, size_t N, class Index> __accessor<T, N, Index> __access() const {
        __accessor<T, N, Index> made;
        made.items = data_ptr<T>();
        for (size_t axis = 0; axis < N; axis++) made.sizes_[axis] = size(axis), made.strides_[axis] = stride(axis);
        return made;
    }
    template <class T, size_t N, template <class> class = DefaultPtrTraits> auto packed_accessor32() const {
        TORCH_CHECK(numel() <= INT_MAX);
        return __access<T, N, int>();
    }
    template <class T, size_t N, template <class> class = DefaultPtrTraits> auto packed_accessor64() const { return __access<T, N, long>(); }
    template <class T, size_t N> auto accessor() const { return __access<T, N, long>(); }

    // Another tensor of this shape.
    Tensor __alike() const {
        auto made = new __tensor(self());
        made->data = (void *)__any(), made->kind = (ScalarType)__any(), made->is_on_gpu = __any();
        __forget(&made->strides);
        return Tensor(made);
    }
    Tensor contiguous(...) const { __layout_looked_at(held); return *this; }
    Tensor detach() const { return *this; }
    Tensor clone(...) const { return __alike(); }
    Tensor to(...) const { return __alike(); }
    Tensor toType(...) const { return __alike(); }
    Tensor type_as(...) const { return __alike(); }
    Tensor cuda() const { return __alike(); }
    Tensor cpu() const { return __alike(); }
    const Tensor &zero_() const { __forget(self().data); return *this; }
    const Tensor &fill_(...) const { return zero_(); }
    const Tensor &copy_(...) const { return zero_(); }
    const Tensor &resize_(...) const { ((Tensor *)this)->held = (__tensor *)__any(); return *this; }
    const Tensor &resize_as_(const Tensor &other) const { ((Tensor *)this)->held = other.__alike().held; return *this; }
    Tensor __unwritten() const { ((__tensor *)held)->data = __fresh_memory(); return *this; }
    Tensor new_empty(IntArrayRef shape, ...) const { return __shaped(shape).__unwritten(); }
    Tensor new_zeros(IntArrayRef shape, ...) const { return __shaped(shape); }
    static Tensor __shaped(IntArrayRef shape) {
        auto made = new __tensor;
        __forget(made);
        if (!__is_constant(shape.size())) return Tensor(made);
        made->rank = shape.size(), made->is_defined = made->is_dense = true;
        for (long axis = made->rank - 1, stride = 1; axis >= 0; stride *= made->sizes[axis--]) {
            bool is_inferred = __is_constant(shape[axis]) && shape[axis] == -1;
            made->sizes[axis] = is_inferred ? __free_size() : shape[axis], made->strides[axis] = stride;
        }
        return Tensor(made);
    }

    // Views. Only their sizes are followed, so the memory is handed to code out of view.
    __tensor *__view(long rank) const {
        this->__not_followed();
        auto made = new __tensor;
        __forget(made);
        made->rank = rank;
        return made;
    }
    Tensor reshape(IntArrayRef shape) const {
        __tensor *made = __view(shape.size());
        if (__is_constant(shape.size())) memcpy(made->sizes, __shaped(shape).held->sizes, shape.size() * sizeof(long));
        return Tensor(made);
    }
    Tensor view(IntArrayRef shape) const { return reshape(shape); }
    Tensor permute(IntArrayRef axes) const {
        __tensor *made = __view(axes.size());
        for (long axis = 0; __is_constant(axes.size()) && axis < axes.size(); axis++) made->sizes[axis] = size(axes[axis]);
        return Tensor(made);
    }
    Tensor transpose(long a, long b) const {
        __tensor *made = __view(dim());
        if (!__is_constant(cell(a)) || !__is_constant(cell(b)) || (cell(a) < __MAX_RANK) != (cell(b) < __MAX_RANK)) return Tensor(made);
        long half = cell(a) < __MAX_RANK ? 0 : __MAX_RANK;
        memcpy(made->sizes + half, self().sizes + half, __MAX_RANK * sizeof(long));
        made->sizes[cell(a)] = size(b), made->sizes[cell(b)] = size(a);
        return Tensor(made);
    }
    Tensor t() const { return transpose(0, 1); }
    Tensor unsqueeze(long axis) const {
        __tensor *made = __view(dim() + 1);
        if (!__is_constant(axis) || axis < 0 || axis >= __MAX_RANK) return Tensor(made);
        memcpy(made->sizes, self().sizes, axis * sizeof(long));
        memcpy(made->sizes + axis + 1, self().sizes + axis, (__MAX_RANK - 1 - axis) * sizeof(long));
        made->sizes[axis] = 1;
        return Tensor(made);
    }
};
using TensorBase = Tensor;
inline __some_type device_of(const Tensor &) { return __any(); }
using TensorList = ArrayRef<Tensor>;
inline Tensor empty(IntArrayRef shape, ...) { return Tensor::__shaped(shape).__unwritten(); }
inline Tensor zeros(IntArrayRef shape, ...) { return Tensor::__shaped(shape); }
inline Tensor ones(IntArrayRef shape, ...) { return Tensor::__shaped(shape); }
inline Tensor full(IntArrayRef shape, ...) { return Tensor::__shaped(shape); }
inline long size(const Tensor &tensor, long axis) { return tensor.size(axis); }
inline Tensor empty_like(const Tensor &other, ...) { return other.__alike().__unwritten(); }
inline Tensor zeros_like(const Tensor &other, ...) { return other.__alike(); }
inline Tensor ones_like(const Tensor &other, ...) { return other.__alike(); }
inline Tensor full_like(const Tensor &other, ...) { return other.__alike(); }

namespace cuda {
using namespace c10::cuda;
template <class T> T ATenCeilDiv(T a, T b) { return (a + b - 1) / b; }
inline int warp_size() { return 32; }
namespace detail {
constexpr int CUDA_NUM_THREADS = 1024;
inline int GET_BLOCKS(int64_t n, int64_t threads = CUDA_NUM_THREADS) { return (n - 1) / threads + 1; }
}
inline cudaDeviceProp *getCurrentDeviceProperties() {
    auto properties = new cudaDeviceProp;
    cudaGetDeviceProperties(properties, 0);
    return properties;
}
inline cudaDeviceProp *getDeviceProperties(int) { return getCurrentDeviceProperties(); }
}
}

namespace torch {
using namespace at;
using Dtype = ScalarType;
constexpr Dtype kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
constexpr Dtype kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble;
}

template <class T, class U> T gpuAtomicAdd(T *cell, U operand) { return atomicAdd(cell, operand); }
template <class T, class U> void gpuAtomicAddNoReturn(T *cell, U operand) { atomicAdd(cell, operand); }
#define __SHUFFLE(name, intrinsic) \
    template <class T> T name(T value, int by, int width = 32, unsigned mask = 0xffffffff) { return intrinsic(mask, value, by, width); }
__SHUFFLE(WARP_SHFL, __shfl_sync) __SHUFFLE(WARP_SHFL_XOR, __shfl_xor_sync)
__SHUFFLE(WARP_SHFL_UP, __shfl_up_sync) __SHUFFLE(WARP_SHFL_DOWN, __shfl_down_sync)
#undef __SHUFFLE
