// Conversions among all element types, and the functions of those that are not computed in f32. As in the references,
// these are computed as double, i64 or u64.
#pragma once

#include "backends/cuda/device/functions.cuh"

namespace sprat::cuda {

template <class T>
constexpr bool is_narrow = is_same<T, f16> || is_same<T, bf16>;
template <class T>
constexpr bool is_real = is_narrow<T> || is_same<T, f32> || is_same<T, f64>;

template <class T>
SPRAT_DEVICE auto widen(T x) {
  if constexpr (is_same<T, f64> || is_same<T, u64>) {
    return x;
  } else {
    return static_cast<i64>(x);
  }
}

template <class T>
using Wide = decltype(widen(T{}));

// A value in the type of the view that holds it, which for an f32 may be narrower.
template <class To, class From>
SPRAT_DEVICE To stored_as(From x) {
  if constexpr (is_same<To, From>) {
    return x;
  } else if constexpr (is_same<Wide<From>, float>) {
    return narrow<To>(widen(x));
  } else {
    return static_cast<To>(x);
  }
}

// An inexact result is odd, so that rounding it again to fewer bits is as good as rounding `x`.
SPRAT_DEVICE float rounded_to_odd(double x) {
  const auto nearest = static_cast<float>(x);
  if (nearest == x || x != x) return nearest;
  const bool is_farther_out = x > 0 ? nearest > x : nearest < x;
  return __uint_as_float((__float_as_uint(nearest) - (is_farther_out ? 1 : 0)) | 1);
}

// As sprat::convert, from a wide type.
template <class To, class From>
SPRAT_DEVICE To convert(From x) {
  if constexpr (is_narrow<To> && !is_same<From, float>) {
    return convert<To>(rounded_to_odd(static_cast<double>(x)));
  } else if constexpr (is_narrow<To>) {
    return {is_same<To, f16> ? float_to_half(x) : float_to_bfloat(x)};
  } else if constexpr (is_real<From> && !is_real<To> && !is_same<To, bool>) {
    constexpr bool is_signed = static_cast<To>(-1) < 1;
    constexpr auto highest = static_cast<To>(~u64{0} >> (64 - 8 * sizeof(To) + is_signed));
    constexpr auto lowest = static_cast<To>(~highest);
    if (x >= static_cast<From>(highest)) return highest;
    if (x <= static_cast<From>(lowest)) return lowest;
    return x == x ? static_cast<To>(x) : To{0};
  } else {
    return static_cast<To>(x);
  }
}

namespace function {

// Integers are added and multiplied unsigned, so that overflow wraps.
SPRAT_DEVICE double wrapping(double x) { return x; }
SPRAT_DEVICE u64 wrapping(u64 x) { return x; }
SPRAT_DEVICE u64 wrapping(i64 x) { return static_cast<u64>(x); }

// clang-format off
template <class T> SPRAT_DEVICE T add(T a, T b) { return static_cast<T>(wrapping(a) + wrapping(b)); }
template <class T> SPRAT_DEVICE T sub(T a, T b) { return static_cast<T>(wrapping(a) - wrapping(b)); }
template <class T> SPRAT_DEVICE T mul(T a, T b) { return static_cast<T>(wrapping(a) * wrapping(b)); }
template <class T> SPRAT_DEVICE T max(T a, T b) { return a > b || a != a ? a : b; }
template <class T> SPRAT_DEVICE T min(T a, T b) { return a < b || a != a ? a : b; }
template <class T> SPRAT_DEVICE T neg(T x) { return mul(x, static_cast<T>(-1)); }
template <class T> SPRAT_DEVICE T abs(T x) { return x > 0 ? x : neg(x); }
// clang-format on

template <class Integer>
SPRAT_DEVICE Integer div(Integer a, Integer b, const FaultReport& fault) {
  if (b == 0) {
    report(fault);
    return 0;
  }
  return is_same<Integer, i64> && b == static_cast<Integer>(-1) ? neg(a) : a / b;
}

template <class Integer>
SPRAT_DEVICE Integer pow(Integer base, Integer exponent, const FaultReport& fault) {
  if (is_same<Integer, i64> && static_cast<i64>(exponent) < 0) base = div<Integer>(1, base, fault);
  Integer result = 1;
  for (u64 bits = wrapping(abs(exponent)); bits != 0; bits >>= 1) {
    if (bits & 1) result = mul(result, base);
    base = mul(base, base);
  }
  return result;
}

SPRAT_DEVICE double abs(double x) { return ::fabs(x); }
SPRAT_DEVICE double div(double a, double b) { return a / b; }
SPRAT_DEVICE double pow(double a, double b) { return ::pow(a, b); }
SPRAT_DEVICE double floor(double x) { return ::floor(x); }
SPRAT_DEVICE double ceil(double x) { return ::ceil(x); }
SPRAT_DEVICE double sqrt(double x) { return ::sqrt(x); }
SPRAT_DEVICE double exp(double x) { return ::exp(x); }
SPRAT_DEVICE double log(double x) { return ::log(x); }
SPRAT_DEVICE double erf(double x) { return ::erf(x); }
SPRAT_DEVICE double tanh(double x) { return ::tanh(x); }
SPRAT_DEVICE double sigmoid(double x) { return (x < 0 ? exp(x) : 1) / (1 + exp(-abs(x))); }
SPRAT_DEVICE double silu(double x) { return x * sigmoid(x); }
SPRAT_DEVICE double softplus(double x) { return max(x, 0.0) + ::log1p(exp(-abs(x))); }
SPRAT_DEVICE double gelu(double x) { return x / 2 * ::erfc(-0.70710678118654752 * x); }
SPRAT_DEVICE double gelu_tanh(double x) { return x * sigmoid(1.5957691216057307 * (x + 0.044715 * x * x * x)); }
SPRAT_DEVICE double clamp(double x, double low, double high) { return min(max(x, low), high); }
SPRAT_DEVICE double leaky_relu(double x, double alpha, double /*beta*/) { return x < 0 ? alpha * x : x; }
SPRAT_DEVICE double hard_sigmoid(double x, double alpha, double beta) { return clamp(alpha * x + beta, 0.0, 1.0); }
SPRAT_DEVICE double hard_swish(double x, double alpha, double beta) { return x * hard_sigmoid(x, alpha, beta); }

}  // namespace function
}  // namespace sprat::cuda
