// Moves arithmetic ahead of a Transpose or Reshape that keeps it out of a producer's epilogue.
#include <algorithm>

#include "graph/passes/passes.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"

namespace sprat::passes {
namespace {

// What broadcasts against the view's input as `operand` does against its output. Null if no view gives that.
Value seen_before(const Node& view, Value operand) {
  const Value before = view.inputs.front();
  const Value after = view.outputs.front();
  if (operand == after) return before;
  if (operand.shape().count() == 1) return operand.rank() == 0 ? operand : reshape(operand, {});
  if (const auto* op = view.as<Transpose>()) {
    Extents inverse(op->axes.size());
    for (int axis = 0; axis < inverse.rank(); ++axis) inverse[op->axes[axis]] = axis;
    return transpose(with_rank(operand, after.rank()), inverse);
  }
  if (operand.shape() == after.shape()) return reshape(operand, before.shape());
  // Otherwise it must vary only along last axes that the Reshape leaves alone.
  const Shape& shape = operand.shape();
  const Shape tail(std::ranges::find_if(shape, [](const Dim& dim) { return dim != 1; }), shape.end());
  const int rank = tail.rank();
  if (rank > before.rank() ||
      !std::equal(after.shape().end() - rank, after.shape().end(), before.shape().end() - rank)) {
    return {};
  }
  return reshape(operand, tail);
}

// The view through which the node could reach an epilogue. Null if there is none, or if it reaches one without.
const Node* view_in_the_way(const Node& node) {
  const auto is_viewed = [](Value input) { return producer_of(input) && is_view(*producer_of(input)); };
  if (std::ranges::none_of(node.inputs, is_viewed)) return nullptr;
  const Node* view = nullptr;
  for (const Value input : node.inputs) {
    if (input.shape() != node.outputs.front().shape() || !epilogue_head(input)) continue;
    if (!is_viewed(input)) return nullptr;
    if (!view) view = producer_of(input);
  }
  return view;
}

Rule arithmetic_before_view() {
  return {"arithmetic before view", node_if(is_float_arithmetic, {}), [](const Match& m) {
            const Node* view = view_in_the_way(m.root_node());
            if (!view) return decline;
            Values operands = m.root_node().inputs;
            for (Value& operand : operands) {
              operand = seen_before(*view, operand);
              if (!operand) return decline;
            }
            return emit_on(*view, emit(*m.root_node().op(), operands));
          }};
}

Rules epilogue_rules() { return {arithmetic_before_view()}; }

const Registered<Topic> topics{{"epilogue", Phase::folding, epilogue_rules, Preference::last}};

}  // namespace
}  // namespace sprat::passes
