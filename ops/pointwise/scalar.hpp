// Functions of numbers that the references and the kernels share. Each is defined for every value.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>

namespace sprat::scalar {

// The least integer is its own.
template <class T>
T magnitude(T x) {
  if constexpr (std::floating_point<T>) {
    return std::abs(x);
  } else {
    return x > 0 ? x : static_cast<T>(0 - static_cast<uint64_t>(x));
  }
}

// Has the sign of `a`. An integer `b` is not 0.
template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (std::floating_point<T>) {
    return std::fmod(a, b);
  } else {
    return std::signed_integral<T> && b == static_cast<T>(-1) ? 0 : a % b;
  }
}

// Has the sign of `b`. An integer `b` is not 0.
template <class T>
T floored_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  if (rest == 0) return b < 0 ? -T{0} : T{0};
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

// A negative count, like a large one, shifts every bit out.
template <std::integral T>
T shift_left(T x, T count) {
  return static_cast<uint64_t>(count) < 8 * sizeof(T) ? static_cast<T>(static_cast<uint64_t>(x) << count) : 0;
}

template <std::integral T>
T shift_right(T x, T count) {
  if (static_cast<uint64_t>(count) < 8 * sizeof(T)) return x >> count;
  return x < 0 ? static_cast<T>(-1) : 0;
}

}  // namespace sprat::scalar
