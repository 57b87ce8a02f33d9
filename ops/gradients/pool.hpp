// The gradients of the pools over a sliding window.
#pragma once

#include "ops/core/emitter.hpp"
#include "ops/windows/window.hpp"

namespace sprat {

// (dY, the shape of X[, X]) gives dX. The averages take no X, so that it need not be kept for them.
struct PoolGrad {
  enum class Kind : uint8_t { max, average, average_with_pads, norm };

  static constexpr InputSet shaping{0b10};
  Kind kind = Kind::max;
  Window window;  // It never rounds up.
  int64_t p = 2;  // Of a norm.

  bool reads_x() const { return kind == Kind::max || kind == Kind::norm; }
  // What `average_with_pads` divides by. It may be beyond any integer.
  double padded_taps() const;

  std::string_view name() const;
  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const PoolGrad&) const = default;
};

// Throws if the gradient of a pool's output provably lacks that output's shape.
void require_output_gradient(const Fact& gradient, const Shape& output);

}  // namespace sprat
