// Nodes that need not run: their result is a constant, another node's, or their own input.
#include <algorithm>

#include "graph/passes/passes.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/reductions/reduce.hpp"

namespace sprat::passes {
namespace {

Rule constants(std::function<Tensor(const Op&, Facts, const Fact& output)> compute) {
  const auto reads_constants = [](const Node& node) { return std::ranges::all_of(node.inputs, is_constant); };
  return {"constants", node_if(reads_constants, {}), [compute = std::move(compute)](const Match& m) {
            const Node& node = m.root_node();
            const Tensor folded = compute(*node.op(), facts_of(node.inputs), m.root().fact());
            return folded ? m.root().emitter().constant(folded) : decline;
          }};
}

// A much-read value stays, and takes its twins' readers. Else they would all move again for each further twin.
Value twin_of(const Node& node) {
  constexpr size_t few_readers = 32;
  const Graph& graph = graph_of(node.outputs.front());
  const Value twin = graph.find(*node.op(), node.inputs, &node);
  const size_t readers = graph.uses(node.outputs.front()).size();
  return twin && readers <= std::max(few_readers, graph.uses(twin).size()) ? twin : Value();
}

Rule common_subexpression() {
  const auto has_twin = [](const Node& node) { return static_cast<bool>(twin_of(node)); };
  return {"common subexpression", node_if(has_twin, {}), [](const Match& m) { return twin_of(m.root_node()); }};
}

// Whether the node gives its first input, provided that the two have one element type and shape.
bool keeps_elements(const Node& node) {
  if (const auto* transpose = node.as<Transpose>()) return std::ranges::is_sorted(transpose->axes);
  if (node.as<Slice>()) return filling(node.inputs[4]) == 1;
  if (node.as<Pad>()) return filling(node.inputs[2]) == 0;
  if (node.as<Concat>()) return node.inputs.size() == 1;
  return node.op()->reshapes() || node.as<Expand>() || node.as<Tile>() || node.as<Cast>();
}

Rule plain_copy() {
  const Any x;
  return {"plain copy", node_if(keeps_elements, {x}), [=](const Match& m) { return m[x]; }};
}

bool is_implied(const Node& node) { return node.as<Cast>() && node.as<Cast>()->implied; }

// Between two operators on f16, the value stays in f32: that is faster, and closer to the true result. A Cast of the
// file's own gets the rounded number, as an output does.
Rule implied_rounding() {
  const Floats x;
  const Pattern there_and_back = node_if(is_implied, {shared(node_if(is_implied, {x}))});
  return {"implied rounding", there_and_back, [=](const Match& m) { return m[x]; }};
}

// The float32 value of which `value` is the implied rounding; null if it is none.
Value unrounded(Value value) {
  const Node* node = producer_of(value);
  return node && is_implied(*node) && node->inputs.front().element() == Element::f32 ? node->inputs.front() : Value();
}

// A Concat that also has stored operands, such as a cache, is cheaper as it is.
bool passes_rounding_on(const Node& node) {
  const auto is_rounded = [](Value input) { return static_cast<bool>(unrounded(input)); };
  if (node.as<Concat>()) return std::ranges::all_of(node.inputs, is_rounded);
  const bool chooses = node.as<Pointwise>() && node.as<Pointwise>()->function == Function::where;
  return (chooses || is_view(node) || node.as<Slice>() || node.as<Expand>()) &&
         std::ranges::any_of(node.inputs, is_rounded);
}

// What only moves or chooses elements does so before they are rounded, so that the rounding meets the next widening.
Rule rounding_last() {
  return {"rounding last", node_if(passes_rounding_on, {}), [](const Match& m) {
            const Element narrow = m.root().element();
            Values inputs = m.root_node().inputs;
            for (Value& input : inputs) {
              if (input.element() == narrow) input = unrounded(input) ? unrounded(input) : cast(input, Element::f32);
            }
            return emit(Cast{.to = narrow, .implied = true}, {emit(*m.root_node().op(), inputs)});
          }};
}

Rule reduction_of_one() {
  const Any x;
  return {"reduction of one element", node<Reduce>(x), [=](const Match& m) {
            const std::optional<Extents> axes = Reduce::axes(facts_of(m.root_node().inputs));
            const auto is_single = [&](int64_t axis) { return m[x].shape()[axis] == 1; };
            return axes && std::ranges::all_of(*axes, is_single) ? reshape(m[x], m.root().shape()) : decline;
          }};
}

Rule neutral_operand() {
  const Any x;
  const Pattern zero = all(0);
  const Pattern one = all(1);
  const Pattern unchanged = (x + zero) | (x - zero) | x * one | x / one | apply(Function::logical_and, x, one) |
                            apply(Function::logical_or, x, zero) | where(one, x, Any()) | where(zero, Any(), x);
  return {"neutral operand", unchanged, [=](const Match& m) { return expanded(m[x], m.root().shape()); }};
}

Rule empty_concat_operands() {
  return {"empty Concat operands", node<Concat>(), [](const Match& m) {
            const Node& concat = m.root_node();
            const int axis = concat.as<Concat>()->axis;
            Values kept = concat.inputs;
            const size_t dropped = std::erase_if(kept, [&](Value part) { return part.shape()[axis] == 0; });
            return dropped == 0 || kept.empty() ? decline : emit(*concat.op(), kept);
          }};
}

}  // namespace

Rule constant_products(const Multiplier& multiply) {
  return constants(
      [&](const Op& op, Facts inputs, const Fact& output) { return fold_product(op, inputs, output, multiply); });
}

Rules redundancy_rules(Folding effort) {
  const auto folded = [=](const Op& op, Facts inputs, const Fact& output) { return fold(op, inputs, output, effort); };
  return {plain_copy(),    constants(folded),  common_subexpression(), implied_rounding(),
          rounding_last(), reduction_of_one(), neutral_operand(),      empty_concat_operands()};
}

}  // namespace sprat::passes
