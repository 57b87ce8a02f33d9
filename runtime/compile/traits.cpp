#include "runtime/compile/traits.hpp"

#include <algorithm>
#include <ranges>

#include "ops/indexing/gather.hpp"
#include "ops/pointwise/fused.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/sampling/regions.hpp"
#include "ops/windows/blocked.hpp"
#include "ops/windows/pool.hpp"

namespace sprat {
namespace {

bool jumps(Function function) {
  return function == Function::floor || function == Function::ceil || function == Function::round ||
         function == Function::div_round || function == Function::sign || function == Function::mod ||
         function == Function::fmod || function == Function::equal || function == Function::less ||
         function == Function::less_or_equal;
}

bool jumps(const Node& node) {
  if (const auto* op = node.as<Pointwise>()) return jumps(op->function);
  if (node.as<Quantize>() != nullptr) return true;
  if (const auto* cast = node.as<Cast>()) return !is_float(cast->to);
  const auto* fused = node.as<Fused>();
  return fused != nullptr && std::ranges::any_of(fused->program.instructions, [](const auto& instruction) {
           return jumps(instruction.op.function);
         });
}

// The inputs from this one on pass through the node element by element.
size_t first_passing(const Node& node) {
  if (const auto* fused = node.as<Fused>()) return fused->head_inputs;
  const Op* op = node.op();
  const bool passes = op != nullptr && (op->reshapes() || op->only_moves() || op->as<Pointwise>() != nullptr ||
                                        op->as<Cast>() != nullptr || op->as<Quantize>() != nullptr ||
                                        op->as<Gather>() != nullptr || op->as<Reblock>() != nullptr);
  return passes ? 0 : node.inputs.size();
}

bool is_sparse(const Node& node, const std::vector<Traits>& traits) {
  const auto* fused = node.as<Fused>();
  const auto is_set = [&](Value value) { return traits[value.id()].sparse; };
  if (const auto* last = fused != nullptr ? &fused->program.instructions.back().op : node.as<Pointwise>()) {
    if (fused == nullptr && last->function == Function::mul) return std::ranges::any_of(node.inputs, is_set);
    return last->function == Function::clamp && last->alpha == 0;
  }
  const Op* op = node.op();
  return op != nullptr && (op->reshapes() || op->only_moves() || op->as<Pool>() != nullptr) && is_set(node.inputs[0]);
}

}  // namespace

std::vector<Traits> find_traits(const Graph& graph) {
  std::vector<Traits> traits(graph.value_count());
  const std::vector<const Node*> nodes = graph.nodes();
  for (const Node* node : nodes) {
    if (is_sparse(*node, traits)) traits[node->outputs[0].id()].sparse = true;
  }
  for (const Node* node : std::views::reverse(nodes)) {
    if (node->as<RegionPool>() != nullptr) traits[node->inputs[1].id()].exact = true;  // Coordinates become pixels.
    if (node->op() == nullptr || !(traits[node->outputs[0].id()].exact || jumps(*node))) continue;
    traits[node->outputs[0].id()].exact = true;
    for (const Value input : std::span(node->inputs).subspan(first_passing(*node))) traits[input.id()].exact = true;
  }
  return traits;
}

}  // namespace sprat
