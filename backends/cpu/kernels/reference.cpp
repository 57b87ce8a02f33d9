// Any operator, of any element type, through its reference.

#include "backends/cpu/kernel.hpp"

namespace sprat::cpu {
namespace {

Tensor borrow(const View& view) { return {view.element, view.extents, unowned(view.bytes())}; }

}  // namespace

Step reference_step(const Op& op) {
  return {[op](Binder& binder) {
    std::vector<View> inputs;
    for (const Fact& fact : binder.facts()) {
      inputs.push_back(binder.input(static_cast<int>(inputs.size()), all_axes(fact.rank()), Fit::dense));
    }
    const View output = binder.output(all_axes(binder.output_extents().rank()), Fit::dense);
    binder.add({.kernel = "reference", .run = [=](const Workspace&) {
                  absl::InlinedVector<Tensor, 4> tensors;
                  for (const View& input : inputs) tensors.push_back(borrow(input));
                  op.reference(tensors, borrow(output));
                }});
  }};
}

}  // namespace sprat::cpu
