// Floats of at most 8 bits, as ONNX defines them.
#include <algorithm>
#include <cmath>

#include "ops/core/element.hpp"

namespace sprat {
namespace {

struct Format {
  // What the codes beyond the largest number stand for.
  enum class Specials : uint8_t { none, nan, infinity_and_nan, nan_for_minus_zero };

  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;

  int sign_bit() const { return 1 << (exponent_bits + mantissa_bits); }
  int largest_code() const {
    if (specials == Specials::infinity_and_nan) return sign_bit() - (1 << mantissa_bits) - 1;
    return sign_bit() - (specials == Specials::nan ? 2 : 1);
  }
  int nan_code() const { return specials == Specials::nan_for_minus_zero ? sign_bit() : sign_bit() - 1; }
};

Format format_of(Element element) {
  using enum Format::Specials;
  // clang-format off
  switch (element) {
    case Element::f8e4m3fn: return {4, 3, 7, nan};
    case Element::f8e4m3fnuz: return {4, 3, 8, nan_for_minus_zero};
    case Element::f8e5m2: return {5, 2, 15, infinity_and_nan};
    case Element::f8e5m2fnuz: return {5, 2, 16, nan_for_minus_zero};
    case Element::f6e2m3: return {2, 3, 1, none};
    case Element::f6e3m2: return {3, 2, 3, none};
    default: return {2, 1, 1, none};
  }
  // clang-format on
}

// float8e8m0 is only an exponent.
constexpr int exponent_bias = 127;
constexpr uint8_t exponent_nan = 255;

// Ties round up.
uint8_t encode_exponent(double size, bool saturate) {
  if (std::isnan(size)) return exponent_nan;
  const int below = std::ilogb(std::clamp(size, 0x1p-200, 0x1p200));
  const int code = below + (size >= std::ldexp(1.5, below) ? 1 : 0) + exponent_bias;
  const int held = std::clamp(code, 0, exponent_nan - 1);
  return saturate || code == held ? held : exponent_nan;
}

}  // namespace

double decode_small_float(Element element, uint8_t code) {
  if (element == Element::f8e8m0) return code == exponent_nan ? NAN : std::ldexp(1.0, code - exponent_bias);
  const Format format = format_of(element);
  const int magnitude = code & (format.sign_bit() - 1);
  const double sign = (code & format.sign_bit()) != 0 ? -1 : 1;
  if (format.specials == Format::Specials::nan_for_minus_zero && code == format.nan_code()) return NAN;
  if (magnitude > format.largest_code()) {
    const bool is_infinite =
        format.specials == Format::Specials::infinity_and_nan && magnitude == format.largest_code() + 1;
    return is_infinite ? sign * INFINITY : NAN;
  }
  const int exponent = magnitude >> format.mantissa_bits;
  const int mantissa = magnitude - (std::max(exponent - 1, 0) << format.mantissa_bits);
  return sign * std::ldexp(mantissa, std::max(exponent, 1) - format.bias - format.mantissa_bits);
}

uint8_t encode_small_float(Element element, double value, bool saturate) {
  if (element == Element::f8e8m0) return encode_exponent(std::abs(value), saturate);
  const Format format = format_of(element);
  const int sign = std::signbit(value) ? format.sign_bit() : 0;
  if (std::isnan(value)) {
    return format.specials == Format::Specials::none ? format.sign_bit() : format.nan_code() | sign;
  }
  const double size = std::min(std::abs(value), 0x1p20);
  const int exponent = std::max(size == 0 ? 0 : std::ilogb(size) + format.bias, 1);
  const auto mantissa =
      static_cast<int>(std::nearbyint(std::ldexp(size, format.bias + format.mantissa_bits - exponent)));
  const int code = ((exponent - 1) << format.mantissa_bits) + mantissa;
  if (code == 0 && format.specials == Format::Specials::nan_for_minus_zero) return 0;
  if (code <= format.largest_code()) return sign | code;
  if (saturate || format.specials == Format::Specials::none) return sign | format.largest_code();
  return sign | (format.specials == Format::Specials::infinity_and_nan ? format.largest_code() + 1 : format.nan_code());
}

}  // namespace sprat
