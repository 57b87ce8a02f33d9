#include "runtime/compile/plan.hpp"

#include <algorithm>

#include "graph/layouts/layouts.hpp"
#include "graph/optimize.hpp"
#include "ops/core/log.hpp"
#include "runtime/compile/multiplier.hpp"
#include "runtime/compile/stages.hpp"

namespace sprat {
namespace {

std::vector<int> ids_of(const Values& values) {
  std::vector<int> ids(values.size());
  std::ranges::transform(values, ids.begin(), &Value::id);
  return ids;
}

// Of a node that is in no block.
Plan::Stage lone_stage(const Node& node, const Graph& graph, int depth, BlockCompiler& blocks, Plan& plan) {
  MaybeFacts facts = maybe_facts_of(graph, node.inputs);
  for (size_t i = 0; i < facts.size(); ++i) {
    const Value input = node.inputs[i];
    if (!is_constant(graph, input)) continue;
    plan.constants.emplace_back(input.id(), facts[i]->constant = blocks.keep(input, Place::cpu));
  }
  if (Eager::takes(node, graph)) return {Eager(node, graph), ids_of(node.inputs), ids_of(node.outputs)};
  return {Nested(node, graph, std::move(facts), depth), ids_of(node.inputs), ids_of(node.outputs)};
}

// Notes when each value that a stage makes can be let go.
void find_last_readers(Plan& plan) {
  const int end = static_cast<int>(plan.stages.size());
  std::vector<int> last_reader(plan.value_count);
  for (int stage = 0; stage < end; ++stage) {
    for (const int input : plan.stages[stage].inputs) last_reader[input] = stage;
  }
  for (const int output : plan.outputs) last_reader[output] = end;
  for (int stage = 0; stage < end; ++stage) {
    const std::vector<int>& outputs = plan.stages[stage].outputs;
    for (int output = 0; output < std::ssize(outputs); ++output) {
      const int last = std::max(stage, last_reader[outputs[output]]);
      (last == end ? plan.delivered : plan.stages[last].spent).push_back({stage, output});
    }
  }
}

}  // namespace

void run_passes(Graph& graph, const Options& options, Journal& journal, int depth) {
  defer_untyped(graph, depth);
  Names disabled = options.disabled;
  // Products in bf16 hold their weights in 16 bits anyway, and are faster on many rows.
  if (options.precision == Element::bf16) disabled.emplace("exact-halves");
  // A body is compiled in the midst of a run, whose deadline and memory limit the multiplier would not know.
  if (options.optimize)
    optimize(graph, options.place, disabled, &journal, depth == 0 ? multiplier_for(options) : nullptr);
}

void choose_layouts(Graph& graph, const Options& options, Journal& journal) {
  switch (options.layout) {
    case ImageLayout::nchw:
      return block_images(graph, 1, journal);
    case ImageLayout::nchw4:
      return block_images(graph, 4, journal);
    case ImageLayout::nc1hwc0:
      return block_images(graph, 16, journal);
    case ImageLayout::nhwc:
      return;
    case ImageLayout::automatic:
      if (options.optimize && options.place == Place::cpu) block_images(graph, std::nullopt, journal);
  }
}

std::unique_ptr<const Plan> compile(Graph& graph, Compiler& compiler, int depth) {
  run_passes(graph, compiler.options, compiler.journal, depth);
  choose_layouts(graph, compiler.options, compiler.journal);
  return plan_of(graph, compiler, depth);
}

std::unique_ptr<const Plan> plan_of(Graph& graph, Compiler& compiler, int depth) {
  const Options& options = compiler.options;
  const bool is_body = depth > 0;
  auto plan = std::make_unique<Plan>();
  plan->value_count = graph.value_count();
  for (const Port& port : graph.inputs()) plan->inputs.push_back(port.value.id());
  for (const Port& port : graph.outputs()) plan->outputs.push_back(port.value.id());

  BlockCompiler blocks(graph, compiler.cpu, compiler.gpu, options.plain_arithmetic);
  for (const auto& [name, value] : graph.outputs()) {
    if (!is_constant(graph, value) || !(is_body || is_boxed(value.element()))) continue;
    plan->constants.emplace_back(value.id(), blocks.keep(value, Place::cpu));
  }
  for (const Stage& stage : cut_into_stages(graph, blocks, is_body)) {
    if (compiler.gpu != nullptr && (!stage.is_block || stage.place == Place::cpu) && is_logged(LogLevel::debug)) {
      for (const Node* node : stage.nodes) log(LogLevel::debug, text("{} stays on the CPU", to_string(*node)));
    }
    if (!stage.is_block) {
      plan->stages.push_back(lone_stage(*stage.nodes[0], graph, depth, blocks, *plan));
    } else if (!stage.outputs.empty()) {
      Values inputs;
      Block block = blocks.compile(stage.nodes, stage.place, stage.outputs, inputs);
      if (options.tune || !compiler.tuned.empty()) block.tuned = tuned_of(compiler.tuned, key_of(block));
      plan->stages.push_back({std::move(block), ids_of(inputs), ids_of(stage.outputs), stage.results});
    }
  }
  find_last_readers(*plan);
  return plan;
}

}  // namespace sprat
