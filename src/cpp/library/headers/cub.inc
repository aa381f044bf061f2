// CUB's primitives of a block and a warp: when they wait, and how they use their temporary storage.
// What they compute is data. A method that is not here waits in a way that is not followed.

namespace cub {
enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };
struct Sum { template <class T> T operator()(T a, T b) const { return a + b; } };
struct Max { template <class T> T operator()(T a, T b) const { return a < b ? b : a; } };
struct Min { template <class T> T operator()(T a, T b) const { return b < a ? b : a; } };
template <class T> struct FpLimits { static int __more; static T Max() { return __of_block<T>(); } static T Lowest() { return Max(); } };
template <class K, class V> struct KeyValuePair {
    K key;
    V value;
    static int __more;
    KeyValuePair() = default;
    KeyValuePair(K key, V value) : key(key), value(value) {}
};
inline int LaneId() { return __thread_rank() % 32; }
inline void CTA_SYNC() { __syncthreads(); }

// It writes the storage, waits for the block and reads the storage. `needed` threads must take part.
void __collective(void *storage, size_t bytes, int needed);
void __written(void *somewhere);
template <class T, int N> void __fill(T (&values)[N]) { for (int i = 0; i < N; i++) values[i] = __data<T>(); }
template <class T, int THREADS, int PARTS = (THREADS + 31) / 32> struct __exchange {
    struct TempStorage { T parts[PARTS]; char __more; };
    TempStorage *storage;
    __exchange() : storage(nullptr) {}
    __exchange(TempStorage &given) : storage(&given) {}
    T __gather(int needed = THREADS) const { __collective(THREADS > 32 ? storage : nullptr, sizeof(T), needed); return __data<T>(); }
    template <class U, int N> void __gather(U (&values)[N]) const { __gather(), __fill(values); }
};

template <class T, int X, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int Y = 1, int Z = 1, int...>
struct BlockReduce : __exchange<T, X * Y * Z> {
    using __exchange<T, X * Y * Z>::__exchange;
    static int __more;
    T Sum(T) { return this->__gather(); }
    T Sum(T, int valid) { return this->__gather(0); }
    T Reduce(T, ...) { return this->__gather(); }
    template <class Op> T Reduce(T, Op, int valid) { return this->__gather(0); }
    template <int N> T Sum(T (&)[N]) { return this->__gather(); }
    template <int N, class Op> T Reduce(T (&)[N], Op) { return this->__gather(); }
};

template <class T, int X, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int Y = 1, int Z = 1, int...>
struct BlockScan : __exchange<T, X * Y * Z> {
    using __exchange<T, X * Y * Z>::__exchange;
    static int __more;
    // What follows the result is an operator, a first value, the total or a callback.
    static void __give() {}
    template <class U, class... Rest> static void __give(const U &, Rest &&...rest) { __give(rest...); }
    template <class... Rest> static void __give(T &total, Rest &&...rest) { total = __of_block<T>(), __give(rest...); }
    // A callback is waited for once more, after which the storage is free.
    template <class U, class... Rest> static void __give(U &callback, Rest &&...) { __written(&callback), __syncthreads(); }
#define __SCAN(name) \
    template <class... Rest> void name(T, T &result, Rest &&...rest) { result = this->__gather(), __give(rest...); } \
    template <int N, class... Rest> void name(T (&)[N], T (&result)[N], Rest &&...rest) { this->__gather(result), __give(rest...); }
    __SCAN(InclusiveSum) __SCAN(ExclusiveSum) __SCAN(InclusiveScan) __SCAN(ExclusiveScan)
#undef __SCAN
};

enum BlockLoadAlgorithm { BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED };
enum BlockStoreAlgorithm { BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED };

// Only the algorithms that transpose use the storage.
template <class T, int X, int ITEMS, BlockLoadAlgorithm HOW = BLOCK_LOAD_DIRECT, int Y = 1, int Z = 1, int...>
struct BlockLoad : __exchange<T, X * Y * Z, (HOW >= BLOCK_LOAD_TRANSPOSE) ? 32 * ITEMS : 1> {
    using __exchange<T, X * Y * Z, (HOW >= BLOCK_LOAD_TRANSPOSE) ? 32 * ITEMS : 1>::__exchange;
    static int __more;
    template <class From> void Load(From, T (&values)[ITEMS], ...) {
        if (HOW >= BLOCK_LOAD_TRANSPOSE) this->__gather(0);
        __fill(values);
    }
};

template <class T, int X, int ITEMS, BlockStoreAlgorithm HOW = BLOCK_STORE_DIRECT, int Y = 1, int Z = 1, int...>
struct BlockStore : __exchange<T, X * Y * Z, (HOW >= BLOCK_STORE_TRANSPOSE) ? 32 * ITEMS : 1> {
    using __exchange<T, X * Y * Z, (HOW >= BLOCK_STORE_TRANSPOSE) ? 32 * ITEMS : 1>::__exchange;
    static int __more;
    template <class To> void Store(To to, T (&)[ITEMS], ...) {
        if (HOW >= BLOCK_STORE_TRANSPOSE) this->__gather(0);
        __written(to);
    }
};

struct NullType {};
template <class K, int X, int ITEMS, class V = NullType, int...> struct BlockRadixSort : __exchange<K, X, X * ITEMS> {
    using __exchange<K, X, X * ITEMS>::__exchange;
    static int __more;
#define __SORT(name) \
    void name(K (&keys)[ITEMS], int = 0, int = 0) { this->__gather(keys); } \
    void name(K (&keys)[ITEMS], V (&values)[ITEMS], int = 0, int = 0) { this->__gather(keys), __fill(values); }
    __SORT(Sort) __SORT(SortDescending) __SORT(SortBlockedToStriped) __SORT(SortDescendingBlockedToStriped)
#undef __SORT
};

// With a power of two these shuffle, and leave the storage alone.
template <class T, int LANES = 32, int...> struct WarpReduce {
    struct TempStorage { char __more; };
    static int __more;
    WarpReduce(TempStorage &) {}
    T Sum(T value, ...) { __warp_reduce(__activemask(), value); return __data<T>(); }
    T Reduce(T value, ...) { return Sum(value); }
};
template <class T, int LANES = 32, int...> struct WarpScan {
    struct TempStorage { char __more; };
    static int __more;
    WarpScan(TempStorage &) {}
    void InclusiveSum(T value, T &result) { __warp_reduce(__activemask(), value), result = __data<T>(); }
    void ExclusiveSum(T value, T &result) { InclusiveSum(value, result); }
};
}

// The algorithms of the whole device. Without storage they only say how much they need.
int __device_algorithm(...);
#define __ALGORITHM(name) template <class... A> static int name(void *storage, size_t &bytes, A &&...rest) { \
    if (storage) return __device_algorithm(storage, rest...); \
    bytes = __any(); \
    return 0; \
}
namespace cub {
struct DeviceReduce { static int __more; __ALGORITHM(Sum) __ALGORITHM(Min) __ALGORITHM(Max) __ALGORITHM(Reduce) __ALGORITHM(ArgMax) };
struct DeviceScan { static int __more; __ALGORITHM(InclusiveSum) __ALGORITHM(ExclusiveSum) __ALGORITHM(InclusiveScan) __ALGORITHM(ExclusiveScan) };
struct DeviceRadixSort { static int __more; __ALGORITHM(SortKeys) __ALGORITHM(SortPairs) __ALGORITHM(SortKeysDescending) __ALGORITHM(SortPairsDescending) };
struct DeviceSelect { static int __more; __ALGORITHM(If) __ALGORITHM(Flagged) __ALGORITHM(Unique) };
}
#undef __ALGORITHM

namespace cuda {
template <class T = void> struct maximum : cub::Max {};
template <class T = void> struct minimum : cub::Min {};
template <class T, class U> auto ceil_div(T a, U b) { return (a + b - 1) / b; }
}
