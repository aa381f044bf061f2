// What device code is given: its indices, barriers, warp operations and atomics.

extern const uint3 threadIdx, blockIdx;
extern const dim3 blockDim, gridDim;
constexpr int warpSize = 32;

// A value that is data, and may differ from thread to thread.
template <class T> T __data();
// One that is data too, but the same for the whole block.
template <class T> T __of_block();
// Threads wait for each other in a way that is not followed.
void __synchronize_somehow();

[[noreturn]] void __trap();
void __syncthreads(), __syncwarp(unsigned mask = 0xffffffff);
int __syncthreads_count(int), __syncthreads_and(int), __syncthreads_or(int);
void __barrier_sync(unsigned id), __barrier_sync_count(unsigned id, unsigned count);
unsigned __activemask(), __ballot_sync(unsigned mask, int predicate);
int __all_sync(unsigned mask, int predicate), __any_sync(unsigned mask, int predicate);
template <class T> T __shfl_sync(unsigned mask, T value, int lane, int width = 32);
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32);
template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32);
template <class T> T __shfl_xor_sync(unsigned mask, T value, int lanes, int width = 32);
// It gives every lane of the mask the same result.
template <class T> T __warp_reduce(unsigned mask, T value);
#define __REDUCTION(name) template <class T> T name(unsigned mask, T value) { return __warp_reduce(mask, value); }
__REDUCTION(__reduce_add_sync) __REDUCTION(__reduce_min_sync) __REDUCTION(__reduce_max_sync)
__REDUCTION(__reduce_and_sync) __REDUCTION(__reduce_or_sync) __REDUCTION(__reduce_xor_sync)
template <class T> unsigned __match_any_sync(unsigned mask, T value) { __warp_reduce(mask, value); return __any(); }

// From before a mask had to be given. A lane that takes no part gives a value, but no fault.
inline unsigned __ballot(int predicate) { return __ballot_sync(__activemask(), predicate); }
inline int __all(int predicate) { return __all_sync(__activemask(), predicate); }
template <class T> T __shfl(T value, int lane, int width = 32);
template <class T> T __shfl_up(T value, unsigned delta, int width = 32);
template <class T> T __shfl_down(T value, unsigned delta, int width = 32);
template <class T> T __shfl_xor(T value, int lanes, int width = 32);

// `initializes`: what it leaves does not depend on what was there.
template <class T> T __atomic(T *cell, T operand, bool initializes);
#define __ATOMIC(name, initializes) \
    template <class T, class U> T name(T *cell, U operand) { return __atomic(cell, T(operand), initializes); } \
    template <class T, class U> T name##_block(T *cell, U operand) { return name(cell, operand); } \
    template <class T, class U> T name##_system(T *cell, U operand) { return name(cell, operand); }
__ATOMIC(atomicAdd, false) __ATOMIC(atomicSub, false) __ATOMIC(atomicMin, false) __ATOMIC(atomicMax, false)
__ATOMIC(atomicInc, false) __ATOMIC(atomicDec, false) __ATOMIC(atomicAnd, false) __ATOMIC(atomicOr, false)
__ATOMIC(atomicXor, false) __ATOMIC(atomicExch, true)
template <class T, class U, class V> T atomicCAS(T *cell, U expected, V value) { return __atomic(cell, T(value), false); }
template <class T, class U, class V> T atomicCAS_block(T *cell, U expected, V value) { return atomicCAS(cell, expected, value); }
template <class T, class U, class V> T atomicCAS_system(T *cell, U expected, V value) { return atomicCAS(cell, expected, value); }

#define __LOAD(name) template <class T> T name(const T *from) { return *from; }
#define __STORE(name) template <class T, class U> void name(T *to, U value) { *to = value; }
__LOAD(__ldg) __LOAD(__ldca) __LOAD(__ldcs) __LOAD(__ldlu) __STORE(__stwb) __STORE(__stcs)
// These pass the caches so that another block sees them, or is seen.
template <class T> T __ldcg(const T *from) { return *(const volatile T *)from; }
template <class T> T __ldcv(const T *from) { return *(const volatile T *)from; }
template <class T, class U> void __stcg(T *to, U value) { *(volatile T *)to = value; }
template <class T, class U> void __stwt(T *to, U value) { *(volatile T *)to = value; }

inline int __mul24(int a, int b) { return a * b; }
inline unsigned __umul24(unsigned a, unsigned b) { return a * b; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long)a * b >> 32; }
inline size_t __cvta_generic_to_shared(const void *p) { return (size_t)p; }
inline size_t __cvta_generic_to_global(const void *p) { return (size_t)p; }
inline void *__cvta_shared_to_generic(size_t address) { return (void *)address; }
inline void *__builtin_assume_aligned(const void *p, ...) { return (void *)p; }
inline void *__nv_aligned_device_malloc(size_t bytes, size_t) { return malloc(bytes); }

void __pipeline_memcpy_async(void *to, const void *from, size_t bytes, size_t zeros = 0);
void __pipeline_commit(), __pipeline_wait_prior(size_t groups);
