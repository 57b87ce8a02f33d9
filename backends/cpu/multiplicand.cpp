#include "backends/cpu/multiplicand.hpp"

#include "ops/windows/window.hpp"

namespace sprat::cpu {

Multiplicand::Multiplicand(Device& device, const Problem& problem, Arrangement arrange, Products products)
    : cpu_(device.cpu), arrange_(std::move(arrange)) {
  if (const Tensor& weights = problem.inputs[1].constant; weights && weights.count() > 0) {
    constant_ = pack_constant(device, weights, arrange_(Strided::dense(weights.extents())).value(),
                              products == Products::any ? &problem : nullptr);
  }
}

Step Multiplicand::step(Bind bind) const {
  if (constant_)
    return {[bind = std::move(bind), right = *constant_](Binder& binder) { bind(binder, right); }, InputSet{0b10}};
  return {[bind = std::move(bind), &cpu = cpu_, arrange = arrange_](Binder& binder) {
    View right = binder.input(1);
    if (!arrange(right)) right = binder.input(1, all_axes(right.rank()), Fit::dense);
    bind(binder, pack_each_run(cpu, binder, right.as(arrange(right).value())));
  }};
}

Multiplicand::Arrangement as_filters(int64_t groups) {
  return [groups](const Strided& weights) {
    const Extents& sizes = weights.extents;
    const auto grouped = weights.reshaped({groups, sizes[0] / groups, sizes[1], count_of(spatial(sizes))});
    return grouped ? std::optional(grouped->permuted({0, 3, 2, 1})) : std::nullopt;
  };
}

}  // namespace sprat::cpu
