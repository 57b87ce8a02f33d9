// The types that a tensor's elements can have.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

#include "ops/core/error.hpp"

namespace sprat {

// Numbered as in ONNX's TensorProto.DataType.
enum class Element : uint8_t {
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
};

constexpr Element all_elements[] = {Element::f32, Element::u8,  Element::i8,      Element::u16, Element::i16,
                                    Element::i32, Element::i64, Element::boolean, Element::f16, Element::f64,
                                    Element::u32, Element::u64, Element::bf16};

using Half = _Float16;
using Bfloat = __bf16;

// Calls `visitor(std::type_identity<T>{})` with the C++ type that stores `element`.
template <class Visitor>
constexpr decltype(auto) visit(Element element, Visitor&& visitor) {
  // clang-format off
  switch (element) {
    case Element::f32: return visitor(std::type_identity<float>{});
    case Element::u8: return visitor(std::type_identity<uint8_t>{});
    case Element::i8: return visitor(std::type_identity<int8_t>{});
    case Element::u16: return visitor(std::type_identity<uint16_t>{});
    case Element::i16: return visitor(std::type_identity<int16_t>{});
    case Element::i32: return visitor(std::type_identity<int32_t>{});
    case Element::i64: return visitor(std::type_identity<int64_t>{});
    case Element::boolean: return visitor(std::type_identity<bool>{});
    case Element::f16: return visitor(std::type_identity<Half>{});
    case Element::f64: return visitor(std::type_identity<double>{});
    case Element::u32: return visitor(std::type_identity<uint32_t>{});
    case Element::u64: return visitor(std::type_identity<uint64_t>{});
    case Element::bf16: return visitor(std::type_identity<Bfloat>{});
  }
  // clang-format on
  __builtin_unreachable();
}

template <class T>
constexpr Element element_of = [] {
  for (const Element element : all_elements) {
    if (visit(element, []<class U>(std::type_identity<U>) { return std::is_same_v<T, U>; })) return element;
  }
  __builtin_unreachable();
}();

constexpr size_t size_of(Element element) {
  return visit(element, []<class T>(std::type_identity<T>) { return sizeof(T); });
}

// Floats that are only stored so: arithmetic on them is done in f32.
constexpr bool is_narrow_float(Element element) { return element == Element::f16 || element == Element::bf16; }
constexpr bool is_float(Element element) {
  return element == Element::f32 || element == Element::f64 || is_narrow_float(element);
}
constexpr bool is_integer(Element element) { return !is_float(element) && element != Element::boolean; }

// As a C++ cast, but defined for every value: a float beyond an integer's range saturates, and NaN gives 0.
template <class To, class From>
constexpr To convert(From value) {
  if constexpr (std::is_integral_v<To> && !std::is_same_v<To, bool> && !std::is_integral_v<From>) {
    using Limits = std::numeric_limits<To>;
    const auto wide = static_cast<double>(value);
    if (wide >= static_cast<double>(Limits::max())) return Limits::max();
    if (wide <= static_cast<double>(Limits::min())) return Limits::min();
    if (wide != wide) return 0;
  }
  return static_cast<To>(value);
}

// The element with this ONNX number. Throws, naming the type, if sprat has none.
Element element_numbered(int64_t number);

// NumPy's name: "float32", "int64", "bool".
std::string to_string(Element element);

}  // namespace sprat

template <>
struct std::formatter<sprat::Element> : sprat::FormatByToString {};
