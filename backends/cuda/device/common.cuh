// What all kernels share: element types, vector loads and stores, and sums over threads.
#pragma once

#include "backends/cuda/device/arguments.hpp"
#include "backends/cuda/device/primitives.cuh"

#define SPRAT_UNROLL _Pragma("unroll")
#define SPRAT_DEVICE __device__ __forceinline__

namespace sprat::cuda {

constexpr int warp_size = 32;
constexpr unsigned whole_warp = ~0U;

// Named as sprat::Element's are.
using f32 = float;
using f64 = double;
using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;
using boolean = bool;
struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

SPRAT_DEVICE float infinity() { return __uint_as_float(0x7F800000); }

SPRAT_DEVICE float widen(float x) { return x; }
SPRAT_DEVICE float widen(f16 x) { return half_to_float(x.bits); }
SPRAT_DEVICE float widen(bf16 x) { return __uint_as_float(static_cast<unsigned>(x.bits) << 16); }

// For a float that is only stored in fewer bits. A finite one stays finite, so that a mask of the lowest f32 does not
// become one of infinities.
template <class T>
SPRAT_DEVICE T narrow(float x) {
  if constexpr (is_same<T, float>) {
    return x;
  } else {
    constexpr float largest = is_same<T, f16> ? 65504.0F : 0x1.FEp127F;
    const float held = fabsf(x) > largest && fabsf(x) < infinity() ? copysignf(largest, x) : x;
    return {is_same<T, f16> ? float_to_half(held) : float_to_bfloat(held)};
  }
}

template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  T values[N];
};

// N adjacent elements, N a power of two, at an address that is aligned as a Pack of them.
template <class T, int N>
SPRAT_DEVICE void load(const T* from, float (&values)[N]) {
  const Pack<T, N> pack = read_global(reinterpret_cast<const Pack<T, N>*>(from));
  SPRAT_UNROLL for (int i = 0; i < N; ++i) values[i] = widen(pack.values[i]);
}
template <class T>
SPRAT_DEVICE float load(const T* from) {
  return widen(read_global(from));
}
template <class T, int N>
SPRAT_DEVICE void store(T* to, const float (&values)[N]) {
  Pack<T, N> pack;
  SPRAT_UNROLL for (int i = 0; i < N; ++i) pack.values[i] = narrow<T>(values[i]);
  write_global(reinterpret_cast<Pack<T, N>*>(to), pack);
}

struct Division {
  int quotient;
  int remainder;
};
SPRAT_DEVICE Division divide(int x, const Divisor& by) {
  const int quotient = static_cast<int>((__umulhi(x, by.multiplier) + x) >> by.shift);
  return {quotient, x - quotient * by.value};
}

// In a grid of one dimension.
SPRAT_DEVICE int thread_number() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }

// Joins the values of each `Threads` neighbouring threads, and gives each of them the result. All threads of the warp
// must call it. Above a warp, `Threads` is the whole block, which needs a float of shared memory for each warp.
template <int Threads, class Join>
SPRAT_DEVICE float join_threads(float x, Join join) {
  SPRAT_UNROLL for (int flip = (Threads < warp_size ? Threads : warp_size) / 2; flip > 0; flip /= 2) {
    x = join(x, __shfl_xor_sync(whole_warp, x, flip));
  }
  if constexpr (Threads > warp_size) {
    auto* warps = static_cast<float*>(shared_memory());
    __syncthreads();  // An earlier call may still be reading.
    if (threadIdx.x % warp_size == 0) warps[threadIdx.x / warp_size] = x;
    __syncthreads();
    x = warps[0];
    SPRAT_UNROLL for (int warp = 1; warp < Threads / warp_size; ++warp) x = join(x, warps[warp]);
  }
  return x;
}

SPRAT_DEVICE void report(const FaultReport& fault) { write_global(fault.word, fault.code); }

}  // namespace sprat::cuda
