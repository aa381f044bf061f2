// cuRAND's generators on the device. Drawing a number updates the state, of which the first word stands for all.

typedef struct curandStateXORWOW { unsigned word; double rest[5]; static int __more; } curandState, curandState_t, curandStateXORWOW_t;
typedef struct curandStateMRG32k3a { unsigned word; double rest[5]; static int __more; } curandStateMRG32k3a_t;
typedef struct alignas(16) curandStatePhilox4_32_10 { unsigned word; double rest[7]; static int __more; } curandStatePhilox4_32_10_t;
typedef struct curandStateMtgp32 curandStateMtgp32_t;

template <class S> void __draw(S *state) { *(unsigned *)state += 1; }
// A whole block shares one of these.
inline void __draw(curandStateMtgp32 *) { __synchronize_somehow(); }

template <class A, class B, class C, class S> void curand_init(A seed, B sequence, C offset, S *state) {
    *(unsigned *)state = (size_t)seed + (size_t)sequence + (size_t)offset;
}
template <class A, class B, class S> void curand_init(A directions, B offset, S *state);

// Threads with the same state draw the same number.
template <class T> T __random(unsigned word);
#define __DRAW(T, name) template <class S, class... A> T name(S *state, A...) { __draw(state); return __random<T>(*(unsigned *)state); }
__DRAW(unsigned, curand) __DRAW(uint4, curand4) __DRAW(unsigned, curand_poisson)
__DRAW(float, curand_uniform) __DRAW(float, curand_normal) __DRAW(float, curand_log_normal)
__DRAW(double, curand_uniform_double) __DRAW(double, curand_normal_double)
__DRAW(float2, curand_normal2) __DRAW(float4, curand_uniform4) __DRAW(float4, curand_normal4)
