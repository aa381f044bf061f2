// CUB's primitives of a block and a warp: when they wait, and how they use their temporary storage.
// What they compute is data. A method that is not here waits in a way that is not followed.

namespace cub {
enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };
struct Sum {};
struct Max {};
struct Min {};
template <class K, class V> struct KeyValuePair {
    K key;
    V value;
    static int __more;
    KeyValuePair() = default;
    KeyValuePair(K key, V value) : key(key), value(value) {}
};
inline int LaneId() { return __thread_rank() % 32; }
inline void CTA_SYNC() { __syncthreads(); }

// It writes the storage, waits for the block and reads the storage.
void __collective(void *storage, size_t bytes);
template <class T, int THREADS> struct __exchange {
    static constexpr int WARPS = (THREADS + 31) / 32;
    struct TempStorage { T parts[WARPS]; char __more; };
    TempStorage *storage;
    __exchange() : storage(nullptr) {}
    __exchange(TempStorage &given) : storage(&given) {}
    T __gather(T value) const { __collective(storage, sizeof(T)); return __data<T>(); }
};

template <class T, int X, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int Y = 1, int Z = 1, int...>
struct BlockReduce : __exchange<T, X * Y * Z> {
    using __exchange<T, X * Y * Z>::__exchange;
    static int __more;
    T Sum(T value, ...) { return this->__gather(value); }
    T Reduce(T value, ...) { return Sum(value); }
    template <int N> T Sum(T (&values)[N]) { return Sum(values[0]); }
    template <int N> T Reduce(T (&values)[N], ...) { return Sum(values[0]); }
};

template <class T, int X, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int Y = 1, int Z = 1, int...>
struct BlockScan : __exchange<T, X * Y * Z> {
    using __exchange<T, X * Y * Z>::__exchange;
    static int __more;
    void InclusiveSum(T value, T &result) { result = this->__gather(value); }
    void ExclusiveSum(T value, T &result) { InclusiveSum(value, result); }
    void InclusiveSum(T value, T &result, T &total) { InclusiveSum(value, result), total = __of_block<T>(); }
    void ExclusiveSum(T value, T &result, T &total) { InclusiveSum(value, result, total); }
};

// With a power of two it shuffles, and leaves the storage alone.
template <class T, int LANES = 32, int...> struct WarpReduce {
    struct TempStorage { char __more; };
    static int __more;
    WarpReduce(TempStorage &) {}
    T Sum(T value, ...) { __warp_reduce(__activemask(), value); return __data<T>(); }
    T Reduce(T value, ...) { return Sum(value); }
};
}
