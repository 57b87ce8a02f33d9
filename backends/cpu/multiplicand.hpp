// An operator's second input as the right operand of matrix products: packed at once if it is constant, or in each run.
#pragma once

#include "backends/cpu/panels.hpp"

namespace sprat::cpu {

class Multiplicand {
 public:
  // Sees the input as [matrices..., segments, depth, columns]. It may give up on one that is not dense.
  using Arrangement = std::function<std::optional<Strided>(const Strided& input)>;
  using Bind = std::function<void(Binder& binder, const PackedMatrices& right)>;
  enum class Products : uint8_t { any, plain };  // Those that the kernel can do.

  Multiplicand(Device& device, const Problem& problem, Arrangement arrange, Products products = Products::any);

  const std::optional<PackedMatrices>& constant() const { return constant_; }
  Step step(Bind bind) const;

 private:
  const Cpu& cpu_;
  Arrangement arrange_;
  std::optional<PackedMatrices> constant_;
};

// Of a convolution's weights: [groups, taps, input channels, output channels].
Multiplicand::Arrangement as_filters(int64_t groups);

}  // namespace sprat::cpu
