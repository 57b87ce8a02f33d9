#include "runtime/compile/stages.hpp"

#include <algorithm>
#include <ranges>

#include "runtime/compile/eager.hpp"

namespace sprat {
namespace {

std::vector<Stage> group_nodes(const Graph& graph, BlockCompiler& compiler) {
  std::vector<Stage> stages(1);
  std::vector<size_t> stage_of(graph.value_count(), -1);
  std::vector<bool> follows_from_sizes(graph.value_count());
  const auto is_here = [&](Value value) { return stage_of[value.id()] == stages.size() - 1; };
  const auto is_known = [&](Value value) {
    return is_constant(graph, value) || (is_here(value) && follows_from_sizes[value.id()]);
  };
  for (const Node* node : graph.nodes()) {
    const Op* op = node->op();
    if (op == nullptr || Eager::takes(*node, graph)) {
      if (stages.back().nodes.empty()) stages.pop_back();
      stages.insert(stages.end(), {{.nodes = {node}, .is_block = false}, {}});
      continue;
    }
    const auto inputs = std::views::iota(size_t{0}, node->inputs.size());
    const auto waits = [&](size_t i) {
      return op->shaping().contains(i) && is_here(node->inputs[i]) && !is_known(node->inputs[i]);
    };
    const auto is_bound = [&](size_t i) {
      return op->measured().contains(i) || op->shaping().contains(i) || is_known(node->inputs[i]);
    };
    if (std::ranges::any_of(inputs, waits)) stages.emplace_back();
    // What can be computed while binding needs no kernel, so it does not care where it is.
    const std::optional<Place> place = compiler.place(*node);
    if (place && !(place == Place::cpu && std::ranges::all_of(inputs, is_bound))) {
      if (stages.back().place.value_or(*place) != place) stages.emplace_back();
      stages.back().place = place;
    }
    const int output = node->outputs[0].id();
    follows_from_sizes[output] = std::ranges::all_of(inputs, is_bound);
    stage_of[output] = stages.size() - 1;
    stages.back().nodes.push_back(node);
  }
  return stages;
}

void find_outputs(const Graph& graph, std::vector<Stage>& stages, bool is_body) {
  // The last stage copies the outputs that no node makes, since they must not share an input's or constant's memory.
  std::vector<size_t> stage_of(graph.value_count(), stages.size() - 1);
  std::vector<bool> listed(graph.value_count());
  const auto list = [&](Value value, int result) {
    if (listed[value.id()]) return;
    listed[value.id()] = true;
    stages[stage_of[value.id()]].outputs.push_back(value);
    stages[stage_of[value.id()]].results.push_back(result);
  };
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    for (const Node* node : stages[stage].nodes) {
      for (const Value input : node->inputs) {
        if (graph.producer(input) != nullptr && stage_of[input.id()] != stage) list(input, -1);
      }
      for (const Value output : node->outputs) stage_of[output.id()] = stage;
    }
  }
  for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
    const Value value = graph.outputs()[i].value;
    const bool is_copied = !is_body && graph.is_typed(value) && !is_boxed(value.element());
    if (graph.producer(value) != nullptr || is_copied) list(value, i);
  }
}

}  // namespace

std::vector<Stage> cut_into_stages(const Graph& graph, BlockCompiler& compiler, bool is_body) {
  std::vector<Stage> stages = group_nodes(graph, compiler);
  find_outputs(graph, stages, is_body);
  return stages;
}

}  // namespace sprat
