// What nvcc 13 defines on 64-bit Linux, and the macros of the C library.

#define __CUDACC__ 1
#define __NVCC__ 1
#define __cplusplus 201703L
#define __linux__ 1
#define __unix__ 1
#define __x86_64__ 1
#define __GNUC__ 12
#define __LP64__ 1
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define CUDART_VERSION 13000
#define CUDA_VERSION 13000
#define CUDART_CB
#define CUDA_CB
#define CUDARTAPI
#define CUDAAPI
#define __func__ "function"
#define __FUNCTION__ __func__
#define __PRETTY_FUNCTION__ __func__

#define NULL nullptr
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define assert(...) ((__VA_ARGS__) ? (void)0 : __assert_fail())
#define offsetof(type, member) ((size_t)__any())
#define va_arg(list, ...) (*(__VA_ARGS__ *)__va_arg(list))
#define __builtin_expect(value, expected) (value)
#define __builtin_memcpy memcpy
#define __builtin_memmove memmove
#define __builtin_memset memset

#define CHAR_BIT 8
#define SCHAR_MAX 127
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295u
#define LONG_MAX 9223372036854775807l
#define LLONG_MAX 9223372036854775807ll
#define ULONG_MAX 18446744073709551615ul
#define ULLONG_MAX 18446744073709551615ull
#define INT8_MAX SCHAR_MAX
#define UINT8_MAX UCHAR_MAX
#define INT16_MAX SHRT_MAX
#define UINT16_MAX USHRT_MAX
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define INT64_MAX LONG_MAX
#define UINT64_MAX ULONG_MAX
#define SIZE_MAX ULONG_MAX
#define RAND_MAX INT_MAX
#define INT64_C(value) value##l
#define UINT64_C(value) value##ul

#define FLT_MAX 3.402823466e38f
#define FLT_MIN 1.175494351e-38f
#define FLT_EPSILON 1.192092896e-7f
#define DBL_MAX 1.7976931348623157e308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.2204460492503131e-16
#define INFINITY ((float)__any())
#define NAN ((float)__any())
#define CUDART_INF_F INFINITY
#define CUDART_PI_F 3.141592654f
#define M_E 2.718281828459045
#define M_LN2 0.6931471805599453
#define M_LOG2E 1.4426950408889634
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
