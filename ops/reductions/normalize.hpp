// Operators that rescale each lane of a tensor by that lane's own statistics.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// (x - mean) / sqrt(variance + epsilon) over the axes from `axis` on. Gain and shift are a Mul and an Add that follow.
struct Normalize {
  static constexpr std::string_view name = "Normalize";
  int axis = 0;
  float epsilon = 0;
  bool centred = true;  // If not, the mean is taken as 0, as in RMSNorm.

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Normalize&) const = default;
};

struct Softmax {
  static constexpr std::string_view name = "Softmax";
  int axis = 0;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Softmax&) const = default;
};

// Not the Log of a Softmax, which underflows.
Value log_softmax(Value x, int axis);
// 1 at the first maximum of each lane, and 0 elsewhere. It takes integers too.
Value hardmax(Value x, int axis);

}  // namespace sprat
