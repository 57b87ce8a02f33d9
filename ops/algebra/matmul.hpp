// Matrix products, and attention, which is two of them.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// (a [..., m, k], b [..., k, n]). Both have rank 2 or more, and their leading axes broadcast.
struct MatMul {
  static constexpr std::string_view name = "MatMul";
  bool transpose_b = false;  // b is [..., n, k]. Saves a copy of weights that are stored so.

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const MatMul&) const = default;
};

// (q [..., s, d], k [..., t, d], v [..., t, e][, mask]) gives Softmax(scale * q kᵀ + mask) v.
// The mask's last two axes broadcast to [s, t]; the leading axes of all four broadcast together.
struct Attention {
  static constexpr std::string_view name = "Attention";
  float scale = 1;
  bool zero_nan_weights = false;  // Weights that are NaN, as in a row masked throughout, count as 0.

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Attention&) const = default;
};

}  // namespace sprat
