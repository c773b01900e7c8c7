"""What every CUDA kernel shares: its prelude, its name, and how it finds its elements.

A kernel takes one struct of 64-bit words by value, its plan, and then pointers.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from ..layout import Axis

THREADS = 256
"""The threads in a block, except where a kernel says otherwise."""

NEAR_AXES = 4
"""The axes that a plan holds itself. Any others are in a table in device memory."""

HARDWARE = """\
template <class T> __device__ __forceinline__ T load(const char* at) { return *(const T*)at; }
template <class T> __device__ __forceinline__ void store(char* at, T value) { *(T*)at = value; }
__device__ __forceinline__ float from_half(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
__device__ __forceinline__ unsigned short to_half(float x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
"""
"""The only code that touches device memory or is not C++."""

COMMON = f"""\
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
template <class T> struct alignas(2 * sizeof(T)) Pair {{ T part[2]; }};

// Neighbouring elements that move in one access, or singly if fewer than N are `left` in the row.
template <class T, int N> struct alignas(N * sizeof(T)) Pack {{ T item[N]; }};
template <class T, int N>
__device__ __forceinline__ Pack<T, N> load_pack(const char* at, i64 left) {{
  if (left >= N) return load<Pack<T, N>>(at);
  Pack<T, N> pack = {{}};
  #pragma unroll
  for (int k = 0; k < N; ++k) if (k < left) pack.item[k] = load<T>(at + k * sizeof(T));
  return pack;
}}
template <class T, int N>
__device__ __forceinline__ void store_pack(char* at, i64 left, Pack<T, N> pack) {{
  if (left >= N) return store(at, pack);
  #pragma unroll
  for (int k = 0; k < N; ++k) if (k < left) store(at + k * sizeof(T), pack.item[k]);
}}

template <class To, class From> __device__ __forceinline__ To bits_as(From x) {{
  To y;
  memcpy(&y, &x, sizeof y);
  return y;
}}

struct Divisor {{ i64 value, magic, shift; }};
template <class Index = i64> __device__ __forceinline__ Index quotient(i64 n, Divisor d) {{
  if constexpr (sizeof(Index) == 8) {{
    return (i64)((__umul64hi((u64)n, (u64)d.magic) + (u64)n) >> d.shift);
  }} else {{
    const u32 magic = (u32)((u64)(d.magic - 1) >> 32) + 1;
    return (i32)(((u32)((u64)(u32)n * magic >> 32) + (u32)n) >> (u32)d.shift);
  }}
}}

template <int N> struct Axis {{ Divisor extent; i64 stride[N]; }};
template <int N> struct Axes {{ i64 rank; Axis<N> near[{NEAR_AXES}]; }};
template <int N, class Index>
__device__ __forceinline__ Index advance(i64 n, const Axis<N>& axis, Index* at) {{
  const Index rest = quotient<Index>(n, axis.extent);
  const Index index = (Index)n - rest * (Index)axis.extent.value;
  #pragma unroll
  for (int k = 0; k < N; ++k) at[k] += index * (Index)axis.stride[k];
  return rest;
}}
// Adds to `at` each operand's offset at position n of the axes.
template <int N, class Index>
__device__ __forceinline__ void locate(i64 n, const Axes<N>& axes, const char* far, Index* at) {{
  #pragma unroll
  for (int a = 0; a < {NEAR_AXES}; ++a) {{
    if (a >= axes.rank) return;
    n = advance(n, axes.near[a], at);
  }}
  #pragma unroll 1
  for (int a = {NEAR_AXES}; a < axes.rank; ++a, far += sizeof(Axis<N>))
    n = advance(n, load<Axis<N>>(far), at);
}}

// The value of the thread whose number differs in `bit`. The whole block must call it.
template <class T> __device__ __forceinline__ T exchange(T x, u32 bit, u64* shared) {{
  u64 word = 0;
  memcpy(&word, &x, sizeof x);
  if (bit < 32) {{
    word = sizeof x > 4 ? __shfl_xor_sync(0xffffffffu, word, bit)
                        : __shfl_xor_sync(0xffffffffu, (u32)word, bit);
  }} else {{
    shared[threadIdx.x] = word;
    __syncthreads();
    word = shared[threadIdx.x ^ bit];
    __syncthreads();
  }}
  memcpy(&x, &word, sizeof x);
  return x;
}}
"""


class Printed(NamedTuple):
    """A kernel's source, without the prelude. Several can share a translation unit."""

    name: str
    text: str
    threads: int


def printed(plan: str, pointers: Sequence[str], statements: str, threads: int = THREADS) -> Printed:
    """A kernel from its plan's fields, its pointers' declarations and its statements."""
    parameters = ", ".join(pointer.replace("* ", "* __restrict__ ") for pointer in pointers)
    digest = hashlib.sha256(f"{plan}{parameters}{statements}{threads}".encode()).hexdigest()
    name = f"tenferro_{digest[:20]}"
    return Printed(
        name,
        f"struct {name}_plan {{ {plan} }};\n"
        f'extern "C" __global__ void __launch_bounds__({threads})\n'
        f"{name}(const {name}_plan plan, {parameters}) {{\n{statements}\n}}\n",
        threads,
    )


def divisor_words(value: int) -> list[int]:
    """A `Divisor`, which divides numbers below 2^63 by multiplying (Granlund and Montgomery)."""
    shift = (value - 1).bit_length()
    magic = (((1 << shift) - value) << 64) // value + 1
    return [value, magic - (magic >> 63 << 64), shift]


def axes_words(axes: Sequence[Axis], operands: int) -> tuple[list[int], list[int]]:
    """An `Axes`, and its table of far axes."""
    words = [word for axis in axes for word in (*divisor_words(axis.extent), *axis.strides)]
    near = NEAR_AXES * (3 + operands)
    return [len(axes), *words[:near], *[0] * (near - len(words))], words[near:]
