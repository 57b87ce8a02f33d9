// A convolution's weights, its second input, as the right operands of matrix products.
#pragma once

#include "backends/cpu/panels.hpp"

namespace sprat::cpu {

// One matrix for each group, whose depth is [taps][input channels]. Constant weights are packed at once, and others in
// each run.
class Filters {
 public:
  Filters(Device& device, const Problem& problem, int64_t groups) : groups_(groups) {
    if (const Tensor& weights = problem.inputs[1].constant; weights && weights.count() > 0) {
      constant_ = pack_constant(device, weights, layout(Strided::dense(weights.extents())), &problem);
    }
  }

  const std::optional<PackedMatrices>& constant() const { return constant_; }
  InputSet packed_inputs() const { return {constant_ ? 0b10U : 0}; }

  PackedMatrices bind(const Cpu& cpu, Binder& binder) const {
    if (constant_) return *constant_;
    const View weights = binder.input(1, all_axes(binder.facts()[1].rank()), Fit::dense);
    return pack_each_run(cpu, binder, weights.as(layout(weights)));
  }

 private:
  Strided layout(const Strided& weights) const {
    const int64_t taps = count_of(Extents(weights.extents.begin() + 2, weights.extents.end()));
    Strided grouped = Strided::dense({groups_, weights.extents[0] / groups_, weights.extents[1], taps});
    grouped.offset = weights.offset;
    return grouped.permuted({0, 3, 2, 1});
  }

  int64_t groups_;
  std::optional<PackedMatrices> constant_;
};

}  // namespace sprat::cpu
