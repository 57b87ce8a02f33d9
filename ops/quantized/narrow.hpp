// A matrix product whose weights take fewer than 32 bits each.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// (a, weights) with 16-bit floats, or (a, codes, scales, zero points) with int8 or uint8 codes, gives the MatMul
// of float32 `a` and the float32 matrix that the rest stand for. Scales and zero points are as in Dequantize.
struct NarrowMatMul {
  static constexpr std::string_view name = "NarrowMatMul";
  bool transpose_b = false;
  int64_t block_size = 0;  // How many codes along the depth share a scale.
  int bits = 8;            // Or 4, if the codes need no more.
  bool nibbles = false;    // Each uint8 holds two neighbours along the depth, the first in its low half.

  // In a smaller block, the scale would outweigh what the codes save.
  static constexpr int64_t least_block_size = 8;

  int depth_axis() const { return transpose_b ? 1 : 0; }
  // The float32 matrix, from the inputs after `a`.
  Tensor widened(Tensors weights) const;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const NarrowMatMul&) const = default;
};

}  // namespace sprat
