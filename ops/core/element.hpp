// The types that a tensor's elements can have.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

#include "ops/core/error.hpp"

namespace sprat {

// Numbered as in ONNX's TensorProto.DataType. In memory, an element of fewer than 8 bits has a byte to itself.
enum class Element : uint8_t {
  undefined = 0,
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  string = 8,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
  f8e4m3fn = 17,
  f8e4m3fnuz = 18,
  f8e5m2 = 19,
  f8e5m2fnuz = 20,
  u4 = 21,
  i4 = 22,
  f4e2m1 = 23,
  f8e8m0 = 24,
  u2 = 25,
  i2 = 26,
  f6e2m3 = 27,
  f6e3m2 = 28,
  // These hold other tensors: see Tensor::items.
  sequence = 64,
  optional = 65,
  map = 66,
};

// Those that C++ has a type for.
constexpr Element plain_elements[] = {Element::f32, Element::u8,  Element::i8,      Element::u16, Element::i16,
                                      Element::i32, Element::i64, Element::boolean, Element::f16, Element::f64,
                                      Element::u32, Element::u64, Element::bf16};

using Half = _Float16;
using Bfloat = __bf16;

// Calls `visitor(std::type_identity<T>{})` with the C++ type that stores `element`. That is only its bits for a small
// float, and an address for what is boxed.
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
    case Element::i4: case Element::i2: return visitor(std::type_identity<int8_t>{});
    case Element::string: case Element::sequence: case Element::optional: case Element::map:
      return visitor(std::type_identity<uint64_t>{});
    default: return visitor(std::type_identity<uint8_t>{});
  }
  // clang-format on
}

template <class T>
constexpr Element element_of = [] {
  for (const Element element : plain_elements) {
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
constexpr bool is_small_integer(Element element) {
  return element == Element::u4 || element == Element::i4 || element == Element::u2 || element == Element::i2;
}
constexpr bool is_small_float(Element element) {
  return element >= Element::f8e4m3fn && element <= Element::f6e3m2 && !is_small_integer(element);
}
constexpr bool is_container(Element element) { return element >= Element::sequence; }
// Its elements are addresses of objects that the tensor owns.
constexpr bool is_boxed(Element element) { return element == Element::string || is_container(element); }
// Most operators take only these.
constexpr bool is_plain(Element element) { return element != Element::string && element <= Element::bf16; }
constexpr bool is_integer(Element element) {
  return is_plain(element) && !is_float(element) && element != Element::boolean;
}

// As a file packs it.
constexpr int bits_of(Element element) {
  if (element == Element::u2 || element == Element::i2) return 2;
  if (element == Element::u4 || element == Element::i4 || element == Element::f4e2m1) return 4;
  return element == Element::f6e2m3 || element == Element::f6e3m2 ? 6 : 8 * static_cast<int>(size_of(element));
}

double decode_small_float(Element element, uint8_t code);
// To the nearest, and ties to even. What is too large gives the largest number if `saturate`, and else infinity or NaN.
uint8_t encode_small_float(Element element, double value, bool saturate = true);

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
  if constexpr (!std::is_integral_v<From> && sizeof(From) == 2 && !std::is_same_v<To, From>) {
    return static_cast<To>(static_cast<float>(value));  // Not every compiler converts one narrow float to the other.
  } else {
    return static_cast<To>(value);
  }
}

// The element with this ONNX number. Throws, naming the type, if sprat has none.
Element element_numbered(int64_t number);

// NumPy's name: "float32", "int64", "bool".
std::string to_string(Element element);

}  // namespace sprat

template <>
struct std::formatter<sprat::Element> : sprat::FormatByToString {};
