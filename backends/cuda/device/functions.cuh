// The functions that a Program can hold, under the names of sprat::Function. All keep a NaN.
#pragma once

#include "backends/cuda/device/common.cuh"

namespace sprat::cuda::function {

// CUDA has these for float and for double.
using ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atanh, ::cos, ::cosh, ::expm1, ::fmod, ::log1p, ::sin, ::sinh, ::tan;

template <class T>
SPRAT_DEVICE T round(T x) {
  return ::rint(x);
}

template <class T>
SPRAT_DEVICE T div_round(T a, T b) {
  return ::round(a / b);
}

template <class T>
SPRAT_DEVICE T sign(T x) {
  return x > 0 ? 1 : (x == 0 || x != x ? x : static_cast<T>(-1));
}

template <class T>
SPRAT_DEVICE T mod(T a, T b) {
  const T rest = fmod(a, b);
  if (rest == 0) return ::copysign(rest, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

SPRAT_DEVICE float abs(float x) { return fabsf(x); }
SPRAT_DEVICE float neg(float x) { return -x; }
SPRAT_DEVICE float floor(float x) { return floorf(x); }
SPRAT_DEVICE float ceil(float x) { return ceilf(x); }
SPRAT_DEVICE float sqrt(float x) { return sqrtf(x); }
SPRAT_DEVICE float exp(float x) { return expf(x); }
SPRAT_DEVICE float log(float x) { return logf(x); }
SPRAT_DEVICE float erf(float x) { return erff(x); }
SPRAT_DEVICE float tanh(float x) { return tanhf(x); }

// As on the CPU, the error of the quick exponential grows with x, but stays below what the rounding of x causes. The
// quick division is good to two units in the last place, and gives 0 where the divisor is beyond 2^126.
SPRAT_DEVICE float times_sigmoid(float numerator, float x) { return __fdividef(numerator, 1 + __expf(-x)); }
SPRAT_DEVICE float sigmoid(float x) { return times_sigmoid(1, x); }
SPRAT_DEVICE float silu(float x) { return times_sigmoid(x, x); }
SPRAT_DEVICE float softplus(float x) { return fmaxf(x, 0) + log1pf(expf(-fabsf(x))); }
SPRAT_DEVICE float gelu(float x) { return 0.5F * x * (1 + erff(0.70710678F * x)); }
SPRAT_DEVICE float gelu_tanh(float x) { return times_sigmoid(x, 1.59576912F * (x + 0.044715F * x * x * x)); }

SPRAT_DEVICE float clamp(float x, float low, float high) {
  const float raised = x < low ? low : x;
  return raised > high ? high : raised;
}
SPRAT_DEVICE float leaky_relu(float x, float alpha, float /*beta*/) { return x < 0 ? alpha * x : x; }
SPRAT_DEVICE float hard_sigmoid(float x, float alpha, float beta) { return clamp(alpha * x + beta, 0, 1); }
SPRAT_DEVICE float hard_swish(float x, float alpha, float beta) { return x * hard_sigmoid(x, alpha, beta); }

SPRAT_DEVICE float add(float a, float b) { return a + b; }
SPRAT_DEVICE float sub(float a, float b) { return a - b; }
SPRAT_DEVICE float mul(float a, float b) { return a * b; }
SPRAT_DEVICE float div(float a, float b) { return a / b; }
SPRAT_DEVICE float pow(float a, float b) { return powf(a, b); }
SPRAT_DEVICE float max(float a, float b) { return a > b || a != a ? a : b; }
SPRAT_DEVICE float min(float a, float b) { return a < b || a != a ? a : b; }

}  // namespace sprat::cuda::function
