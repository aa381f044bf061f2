// Cooperative groups.

// Every block of the grid waits, which only a cooperative launch allows.
void __synchronize_grid();

inline unsigned __thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
inline unsigned __block_threads() { return blockDim.x * blockDim.y * blockDim.z; }

namespace cooperative_groups {
struct thread_block {
    using __is_handle = void;
    static int __more;
    static void sync() { __syncthreads(); }
    static unsigned thread_rank() { return __thread_rank(); }
    static unsigned size() { return __block_threads(); }
    static unsigned num_threads() { return size(); }
    static dim3 group_index() { return blockIdx; }
    static dim3 thread_index() { return threadIdx; }
    static dim3 group_dim() { return blockDim; }
    static dim3 dim_threads() { return blockDim; }
};
inline thread_block this_thread_block(...) { return {}; }

struct grid_group {
    using __is_handle = void;
    static int __more;
    static void sync() { __synchronize_grid(); }
    static unsigned long long block_rank() { return (blockIdx.z * (size_t)gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
    static unsigned long long num_blocks() { return (size_t)gridDim.x * gridDim.y * gridDim.z; }
    static unsigned long long thread_rank() { return block_rank() * __block_threads() + __thread_rank(); }
    static unsigned long long size() { return num_blocks() * __block_threads(); }
    static unsigned long long num_threads() { return size(); }
    static dim3 block_index() { return blockIdx; }
    static dim3 group_dim() { return gridDim; }
    static dim3 dim_blocks() { return gridDim; }
};
inline grid_group this_grid() { return {}; }

struct cluster_group {
    using __is_handle = void;
    static int __more;
    static void sync() { __syncthreads(); }
};
inline cluster_group this_cluster() { return {}; }

template <unsigned N, class Parent = void> struct thread_block_tile {
    using __is_handle = void;
    static int __more;
    thread_block_tile() = default;
    template <class Other> thread_block_tile(const thread_block_tile<N, Other> &) {}
    static unsigned __first_lane() { return __thread_rank() % 32 / N * N; }
    static unsigned __mask() { return N >= 32 ? 0xffffffff : ((1u << N % 32) - 1) << __first_lane(); }
    static constexpr unsigned size() { return N; }
    static constexpr unsigned num_threads() { return N; }
    static unsigned thread_rank() { return __thread_rank() % N; }
    static unsigned meta_group_rank() { return __parent_rank((Parent *)nullptr) / N; }
    static unsigned meta_group_size() { return (__parent_size((Parent *)nullptr) + N - 1) / N; }
    template <class P> static unsigned __parent_rank(P *) { return P::thread_rank(); }
    template <class P> static unsigned __parent_size(P *) { return P::size(); }
    static unsigned __parent_rank(void *) { return __thread_rank(); }
    static unsigned __parent_size(void *) { return __block_threads(); }
    static void sync() { if (N <= 32) __syncwarp(__mask()); else __synchronize_somehow(); }
    template <class T> static T __combine(T value) {
        if (N <= 32) return __warp_reduce(__mask(), value);
        __synchronize_somehow();
        return __data<T>();
    }
    template <class T> static T shfl(T value, int lane) { return N <= 32 ? __shfl_sync(__mask(), value, lane, N) : __combine(value); }
    template <class T> static T shfl_up(T value, int delta) { return __shfl_up_sync(__mask(), value, delta, N); }
    template <class T> static T shfl_down(T value, int delta) { return __shfl_down_sync(__mask(), value, delta, N); }
    template <class T> static T shfl_xor(T value, int lanes) { return __shfl_xor_sync(__mask(), value, lanes, N); }
    static int any(int predicate) { return N <= 32 ? __any_sync(__mask(), predicate) : __combine(predicate); }
    static int all(int predicate) { return N <= 32 ? __all_sync(__mask(), predicate) : __combine(predicate); }
    static unsigned ballot(int predicate) { return (__ballot_sync(__mask(), predicate) & __mask()) >> __first_lane(); }
};
template <unsigned N, class Parent> thread_block_tile<N, Parent> tiled_partition(const Parent &) { return {}; }

template <class Group> void sync(const Group &group) { group.sync(); }
template <class Group> void synchronize(const Group &group) { group.sync(); }
template <class Group> auto thread_rank(const Group &group) { return group.thread_rank(); }
template <class Group> auto group_size(const Group &group) { return group.size(); }
template <class T> struct plus {};
template <class T> struct less {};
template <class T> struct greater {};
template <class T> struct bit_and {};
template <class T> struct bit_or {};
template <class T> struct bit_xor {};
template <unsigned N, class Parent, class T, class Op> T reduce(const thread_block_tile<N, Parent> &tile, T value, Op) { return tile.__combine(value); }
template <unsigned N, class Parent, class T> T inclusive_scan(const thread_block_tile<N, Parent> &tile, T value, ...) { tile.__combine(value); return __data<T>(); }
template <unsigned N, class Parent, class T> T exclusive_scan(const thread_block_tile<N, Parent> &tile, T value, ...) { return inclusive_scan(tile, value); }
}
