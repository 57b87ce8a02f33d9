// The operators of regions that run on bytes. Passes make them from Quantize, Dequantize and what stands between.
#pragma once

#include "ops/algebra/matmul.hpp"
#include "ops/windows/conv.hpp"

namespace sprat {

// How a float becomes a byte: it is rounded to the nearest integer, ties to even, moved by `zero`, and clamped.
struct Levels {
  uint8_t zero = 0;
  uint8_t low = 0;
  uint8_t high = 255;

  // The byte less `zero`.
  float centred(float x) const;
  bool operator==(const Levels&) const = default;
};

// (x, x's zero point, weights, their zero points): the exact sums, as int32 that wraps around, of a convolution or a
// matrix product of the two less their zero points. x is uint8, and the weights int8 or uint8. The zero points are
// float32 that hold values of those types: one for x, and one for each of the output's channels.
//
// `to` may also be float32, or uint8. For that, (biases, scales) follow, one for each channel, and perhaps a residual
// of the output's type and shape. The byte is that of (sum + bias) * scale, after `residual` if there is one.
struct ByteProduct {
  static constexpr std::string_view name = "ByteProduct";
  enum Input : uint8_t { input, input_zero, weights, weight_zeros, biases, scales, addend };

  // Takes t to t * gain + (residual - zero) * scale. With `inner`, t is first centred on those levels.
  struct Residual {
    std::optional<Levels> inner;
    float gain = 1;
    float zero = 0;
    float scale = 1;

    bool operator==(const Residual&) const = default;
  };

  std::optional<Conv> conv;  // Or else it is `matmul`, with one matrix of weights.
  MatMul matmul;
  Element to = Element::i32;
  Levels levels;
  std::optional<Residual> residual;

  Op product() const { return conv ? Op(*conv) : Op(matmul); }
  // The axis of the weights, and of an output of this rank, that counts the output's channels.
  int weights_axis() const { return conv || matmul.transpose_b ? 0 : 1; }
  int output_axis(int rank) const { return conv ? 1 : rank - 1; }

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const ByteProduct&) const = default;
};

// (x, table [256]) gives the table's entry for each byte of x, by its bits. Both are int8 or uint8.
struct Recode {
  static constexpr std::string_view name = "Recode";

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Recode&) const = default;
};

inline bool is_byte(Element element) { return element == Element::i8 || element == Element::u8; }

// Whether it is a Quantize from float32 to uint8 or a Dequantize back, with one scale and one zero point.
bool converts_bytes(const Op& op, Facts inputs);

// The extents under which one number for each position of `axis` broadcasts to a tensor of this rank.
Extents running_along(int64_t count, int axis, int rank);

}  // namespace sprat
