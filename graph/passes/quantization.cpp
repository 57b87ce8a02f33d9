// Quantize and Dequantize of values that vary, spelled as float arithmetic, which fuses into the steps around it.
// The CPU keeps those that begin or end a region of bytes, for which it has kernels.
#include "graph/passes/bytes.hpp"
#include "graph/passes/passes.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/quantized/quantize.hpp"

namespace sprat::passes {
namespace {

// The node's scales or zero points, so that they broadcast to its first input.
Value parameter(const Node& node, int input, const ScaleBlocks& blocks) {
  const Value numbers = node.inputs[input];
  if (blocks.size == 1 || numbers.rank() == 0 || numbers.shape()[blocks.axis] == 1) return numbers;
  const Value positions = count_up(numbers.emitter(), node.inputs[0].shape()[blocks.axis]);
  return emit(Gather{blocks.axis}, {numbers, positions / scalar_like(positions, static_cast<double>(blocks.size))});
}

// What a Quantize gives, as floats and less `offset`. Small floats are not rounded yet.
Value levels(const Node& node, Value offset = {}) {
  const Quantize& op = *node.as<Quantize>();
  const Value quotient = cast(cast(node.inputs[0] / parameter(node, 1, op.blocks), op.precision), Element::f32);
  const Value zero = parameter(node, 2, op.blocks);
  const auto range = op.range();
  if (!range) return filling(zero) == 0 ? quotient : quotient + zero;
  const Value whole = compute(Function::round, {quotient});
  const auto clamped = [&](Value x, double shift) {
    return emit(Pointwise{Function::clamp, range->first - shift, range->second - shift}, {x});
  };
  if (const auto number = zero.fact().scalar(); number && offset && offset.fact().scalar() == number) {
    return clamped(whole, *number);
  }
  return offset ? clamped(whole + zero, 0) - offset : clamped(whole + zero, 0);
}

// Straight after a Quantize to integers, those are never stored.
Rule expand_dequantize(Place place) {
  return {"Dequantize as arithmetic", node<Dequantize>(), [place](const Match& m) {
            const Node& node = m.root_node();
            if (std::ranges::all_of(node.inputs, is_constant)) return decline;  // It is folded later, in one go.
            const ScaleBlocks& blocks = node.as<Dequantize>()->blocks;
            const Node* source = producer_of(node.inputs[0]);
            const bool is_pair = source != nullptr && source->as<Quantize>() && source->as<Quantize>()->range();
            if (!is_pair && place == Place::cpu && converts_bytes(node)) return decline;
            const Value zero = parameter(node, 2, blocks);
            const Value centred = is_pair ? levels(*source, zero) : cast(node.inputs[0], Element::f32) - zero;
            return centred * parameter(node, 1, blocks);
          }};
}

Rule expand_quantize(Place place) {
  return {"Quantize as arithmetic", node<Quantize>(), [place](const Match& m) {
            if (place == Place::cpu && converts_bytes(m.root_node())) return decline;
            const Quantize& op = *m.root_node().as<Quantize>();
            return emit(Cast{.to = op.to, .saturate = op.saturate}, {levels(m.root_node())});
          }};
}

}  // namespace

Rules dequantize_rules(Place place) { return {expand_dequantize(place)}; }
Rules quantize_rules(Place place) { return {expand_quantize(place)}; }

}  // namespace sprat::passes
