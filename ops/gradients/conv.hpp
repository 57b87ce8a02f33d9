// The gradients of a convolution. Their windows' kernels are not read: the weights' shape gives that, perhaps in a run.
#pragma once

#include "ops/windows/conv.hpp"

namespace sprat {

// (dy, weights, the shape of x). Floats, or int32 whose sums wrap around.
struct ConvGradInput {
  static constexpr std::string_view name = "ConvGradInput";
  static constexpr InputSet shaping = InputSet::from(2);
  Window window;
  int64_t groups = 1;

  // The same sums, for x and weights of these extents.
  ConvTranspose transposed(const Extents& x, const Extents& weights) const;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const ConvGradInput&) const = default;
};

// (x, dy, the shape of the weights)
struct ConvGradWeight {
  static constexpr std::string_view name = "ConvGradWeight";
  static constexpr InputSet shaping = InputSet::from(2);
  Window window;
  int64_t groups = 1;

  // The convolution, with its pads given, of x and weights of these extents.
  Conv forward(const Extents& x, const Extents& weights) const;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const ConvGradWeight&) const = default;
};

}  // namespace sprat
