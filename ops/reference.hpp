// What references share: loops over indices, and arithmetic in the widest types that is defined for every value.
#pragma once

#include <cmath>
#include <type_traits>

#include "ops/core/tensor.hpp"

namespace sprat {

// Calls `visitor(index)` for each index in row-major order.
template <class Visitor>
void for_each_index(const Extents& extents, Visitor&& visitor) {
  if (count_of(extents) == 0) return;
  Extents index(extents.size(), 0);
  do {
    visitor(index);
  } while (advance(index, extents));
}

// Calls `visitor(Wide{})` with whichever of double, int64_t and uint64_t holds every value of `element`.
template <class Visitor>
void visit_wide(Element element, Visitor&& visitor) {
  if (is_float(element)) {
    visitor(double{});
  } else if (element == Element::u64) {
    visitor(uint64_t{});
  } else {
    visitor(int64_t{});
  }
}

namespace wide {

// Integers are added and multiplied unsigned, so that overflow wraps.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
T add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <class T>
T subtract(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <class T>
T multiply(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

// Integers round toward zero.
template <class T>
T divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) require(b != 0, "an integer is divided by zero");
  if constexpr (std::is_same_v<T, int64_t>) {
    if (b == -1) return subtract<T>(0, a);
  }
  return a / b;
}

// NaN if either is.
template <class T>
T max(T a, T b) {
  return a > b || std::isnan(a) ? a : b;
}

template <class T>
T min(T a, T b) {
  return a < b || std::isnan(a) ? a : b;
}

}  // namespace wide
}  // namespace sprat
