// Stands in for CUDA, so that generated kernels compile as host C++. It replaces the prelude's
// HARDWARE part. It includes nothing, which keeps compiling quick.
#define __global__
#define __device__ static
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static
#define memcpy __builtin_memcpy

struct Place { unsigned x; };
extern "C" {
extern Place threadIdx, blockIdx;
void __syncthreads();
unsigned long long host_shuffle(unsigned mask, unsigned long long value, unsigned bit);
void* host_touch(const char* at, unsigned long size, unsigned long alignment, bool writes);
#define MATH(name, ...) double name(__VA_ARGS__);
#define T double
MATH(fabs, T) MATH(floor, T) MATH(rint, T) MATH(sqrt, T) MATH(sin, T) MATH(cos, T) MATH(tan, T)
MATH(copysign, T, T) MATH(fmod, T, T) MATH(pow, T, T) MATH(fma, T, T, T)
#undef MATH
#undef T
#define MATH(name, ...) float name##f(__VA_ARGS__);
#define T float
MATH(fabs, T) MATH(floor, T) MATH(rint, T) MATH(sqrt, T) MATH(sin, T) MATH(cos, T) MATH(tan, T)
MATH(copysign, T, T) MATH(fmod, T, T) MATH(pow, T, T) MATH(fma, T, T, T)
#undef T
}

template <class T> static T __shfl_xor_sync(unsigned mask, T value, unsigned bit) {
  return host_shuffle(mask, value, bit);
}
static unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return (unsigned __int128)x * y >> 64;
}
static long long min(long long x, long long y) { return x < y ? x : y; }

template <class T> __device__ __forceinline__ T load(const char* at) {
  return *(T*)host_touch(at, sizeof(T), alignof(T), false);
}
template <class T> __device__ __forceinline__ void store(char* at, T value) {
  *(T*)host_touch(at, sizeof(T), alignof(T), true) = value;
}
static float from_half(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
static unsigned short to_half(float x) { return __builtin_bit_cast(unsigned short, (_Float16)x); }
