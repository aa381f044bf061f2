// The C library. A function without a body is modelled in Rust, or only computes.

typedef unsigned long size_t, uintptr_t, uint64_t, uintmax_t, ulong;
typedef long ssize_t, ptrdiff_t, intptr_t, int64_t, intmax_t, off_t, time_t, clock_t;
typedef unsigned uint32_t, uint;
typedef int int32_t;
typedef unsigned short uint16_t, ushort;
typedef short int16_t;
typedef unsigned char uint8_t;
typedef signed char int8_t;

// What the models are built from.
long __any();
long __input();
long __property(long least, long most);
bool __is_constant(long value);
void __forget(const void *object);
void __release(const void *object), __end_of_life(const void *object);
void *__resize(void *block, size_t bytes);

[[noreturn]] void exit(int), _exit(int), _Exit(int), quick_exit(int), abort(), __assert_fail(...),
    __builtin_unreachable(), __builtin_trap();
void *malloc(size_t), *calloc(size_t, size_t), *aligned_alloc(size_t, size_t), *memalign(size_t, size_t);
void free(void *);
void *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t), *memset(void *, int, size_t);
inline void *realloc(void *block, size_t bytes) { return __resize(block, bytes); }
inline int posix_memalign(void **block, size_t, size_t bytes) { *block = malloc(bytes); return 0; }

inline int atoi(const char *) { return __input(); }
inline long atol(const char *) { return __input(); }
inline long long atoll(const char *) { return __input(); }
inline long strtol(const char *, char **end, int) { __forget(end); return __input(); }
inline long long strtoll(const char *, char **end, int) { __forget(end); return __input(); }
inline unsigned long strtoul(const char *, char **end, int) { __forget(end); return __input(); }
inline unsigned long long strtoull(const char *, char **end, int) { __forget(end); return __input(); }

template <class A, class B> auto min(A a, B b) -> decltype(a + b);
template <class A, class B> auto max(A a, B b) -> decltype(a + b);
inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline int abs(int a) { return max(a, -a); }
inline long abs(long a) { return max(a, -a); }
inline long long abs(long long a) { return max(a, -a); }
inline long labs(long a) { return abs(a); }
inline long long llabs(long long a) { return abs(a); }
float abs(float);
double abs(double);

// With a `float` and no `double` among the arguments they are single precision.
#define __OF_ONE(name) float name(float); template <class T> double name(T);
#define __OF_TWO(name) float name(float, float); template <class A, class B> double name(A, B);
__OF_ONE(ceil) __OF_ONE(floor) __OF_ONE(round) __OF_ONE(trunc) __OF_ONE(rint) __OF_ONE(nearbyint)
__OF_ONE(fabs) __OF_ONE(sqrt) __OF_ONE(rsqrt) __OF_ONE(cbrt) __OF_ONE(exp) __OF_ONE(exp2)
__OF_ONE(exp10) __OF_ONE(expm1) __OF_ONE(log) __OF_ONE(log2) __OF_ONE(log10) __OF_ONE(log1p)
__OF_ONE(sin) __OF_ONE(cos) __OF_ONE(tan) __OF_ONE(asin) __OF_ONE(acos) __OF_ONE(atan)
__OF_ONE(sinh) __OF_ONE(cosh) __OF_ONE(tanh) __OF_ONE(asinh) __OF_ONE(acosh) __OF_ONE(atanh)
__OF_ONE(erf) __OF_ONE(erfc) __OF_ONE(erfinv) __OF_ONE(lgamma) __OF_ONE(tgamma) __OF_ONE(sinpi)
__OF_ONE(cospi) __OF_ONE(normcdf)
__OF_TWO(pow) __OF_TWO(fmin) __OF_TWO(fmax) __OF_TWO(fmod) __OF_TWO(atan2) __OF_TWO(hypot)
__OF_TWO(copysign) __OF_TWO(remainder)
float pow(float, int), fma(float, float, float);
template <class A, class B, class C> double fma(A, B, C);
float ceilf(float), floorf(float);
