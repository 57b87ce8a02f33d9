// Matrix products and convolutions of 8-bit integers, whose sums are exact.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// What `product`, a MatMul or a Conv, gives for float32 inputs that hold integers from -255 to 255. The sums are int32,
// and wrap around.
struct IntegerSums {
  static constexpr std::string_view name = "IntegerSums";
  // No sum of this many products is rounded in float32.
  static constexpr int64_t exact_terms = (1 << 24) / (255 * 255);
  Op product;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const IntegerSums&) const = default;
};

}  // namespace sprat
