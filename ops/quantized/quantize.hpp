// Floats as small numbers with a scale and a zero point.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// Scales and zero points are float32, and broadcast to the tensor. Along `axis`, each serves `size` elements.
// There is one zero point for each scale, or one for all.
struct ScaleBlocks {
  int axis = 0;
  int64_t size = 1;

  bool operator==(const ScaleBlocks&) const = default;
};

// (x, scale, zero point) gives x / scale + zero point. For integers, the quotient is rounded to the nearest, ties to
// even, and the sum saturates.
struct Quantize {
  static constexpr std::string_view name = "Quantize";
  Element to = Element::u8;
  ScaleBlocks blocks;
  Element precision = Element::f32;  // Of the quotient.
  bool saturate = true;              // As in Cast.

  // The least and the greatest value of `to`, if it is an integer.
  std::optional<std::pair<float, float>> range() const;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Quantize&) const = default;
};

// (x, scale, zero point) gives (x - zero point) * scale, in float32.
struct Dequantize {
  static constexpr std::string_view name = "Dequantize";
  static constexpr bool any_element = true;
  ScaleBlocks blocks;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Dequantize&) const = default;
};

// A null scale is 1, and a null zero point is 0. Either may be of any type.
Value quantize(const Quantize& op, Value x, Value scale, Value zero);
Value dequantize(Value x, Value scale, Value zero, const ScaleBlocks& blocks = {});
// To the zero point's type, or else to `fallback`, with one scale for all.
Value quantize_whole(Value x, Value scale, Value zero, Element fallback);
// The uint8 tensor, the scale and the zero point that just cover the values of `x` and 0.
Values quantize_dynamically(Value x);

// The numbers as a scalar if there is one, and else so that they run along this axis of a tensor of this rank.
// A null value stays null.
Value along_axis(Value numbers, int64_t axis, int rank);
// The number as a scalar. A null value stays null.
Value single(Value number);
// Rounds a float32 result to the type that the file gives it.
Value narrowed(Value x, Element to);

class Arguments;
// An input that is required, though it follows an optional one.
Value needed(const Arguments& call, size_t input);

}  // namespace sprat
