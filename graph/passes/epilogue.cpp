// Moves arithmetic ahead of a Transpose, Reshape or Concat that keeps it out of a producer's epilogue.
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
  // Otherwise it must vary only along axes that the Reshape leaves alone, or along one that it joins from several.
  const Shape& shape = operand.shape();
  Shape tail(std::ranges::find_if(shape, [](const Dim& dim) { return dim != 1; }), shape.end());
  const int rest = tail.rank() - 1;
  if (rest >= before.rank() ||
      !std::equal(after.shape().end() - rest, after.shape().end(), before.shape().end() - rest)) {
    return {};
  }
  const Dim joined = tail.front();
  if (joined != after.shape()[after.rank() - 1 - rest]) return {};
  for (int parts = 1; parts <= before.rank() - rest; ++parts) {
    const Shape split(before.shape().end() - rest - parts, before.shape().end() - rest);
    if (split.count() != joined) continue;
    tail.erase(tail.begin());
    tail.insert(tail.begin(), split.begin(), split.end());
    return reshape(operand, tail);
  }
  return {};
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

// Such as the BatchNormalization and the activation that follow parallel convolutions.
Rule arithmetic_before_concat() {
  return {"arithmetic before Concat", node_if(is_float_arithmetic, {}), [](const Match& m) {
            const Values& operands = m.root_node().inputs;
            const auto found = std::ranges::find_if_not(operands, is_constant);
            const Node* concat = found != operands.end() ? producer_of(*found) : nullptr;
            if (!concat || !concat->as<Concat>()) return decline;
            const Value whole = *found;
            if (!has_one_reader(whole) || whole.shape() != m.root().shape()) return decline;
            const int axis = concat->as<Concat>()->axis;
            const auto takes_it = [&](Value part) { return epilogue_head(part) && part.shape()[axis].is_known(); };
            if (!std::ranges::all_of(concat->inputs, takes_it)) return decline;
            if (!std::ranges::all_of(operands, [&](Value x) { return x == whole || is_small_constant(x); }))
              return decline;
            Values parts;
            Dim first = 0;
            for (const Value part : concat->inputs) {
              const Dim end = first + part.shape()[axis];
              const auto cut = [&](Value x, int own_axis) { return slice(x, own_axis, first, end); };
              Values own = operands;
              for (Value& operand : own) {
                operand = operand == whole ? part : part_for_broadcast(operand, whole, axis, cut);
                if (!operand) return decline;
              }
              parts.push_back(emit(*m.root_node().op(), own));
              first = end;
            }
            return emit(*concat->op(), parts);
          }};
}

Rules epilogue_rules() { return {arithmetic_before_view(), arithmetic_before_concat()}; }

const Registered<Topic> topics{{"epilogue", Phase::folding, epilogue_rules, Preference::last}};

}  // namespace
}  // namespace sprat::passes
