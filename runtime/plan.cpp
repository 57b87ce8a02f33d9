#include "runtime/plan.hpp"

#include <ranges>

#include "graph/optimize.hpp"
#include "runtime/stages.hpp"

namespace sprat {
namespace {

std::vector<int> ids_of(const Values& values) {
  std::vector<int> ids(values.size());
  std::ranges::transform(values, ids.begin(), &Value::id);
  return ids;
}

// Of a node that is in no block.
Plan::Stage lone_stage(const Node& node, const Graph& graph, BlockCompiler& blocks, Plan& plan) {
  std::vector<std::optional<Fact>> facts;
  for (const Value input : node.inputs) {
    facts.push_back(graph.is_typed(input) ? std::optional(input.fact()) : std::nullopt);
    if (!is_constant(graph, input)) continue;
    plan.constants.emplace_back(input.id(), facts.back()->constant = blocks.keep(input, Place::cpu));
  }
  if (Eager::takes(node, graph)) return {Eager(node), ids_of(node.inputs), ids_of(node.outputs)};
  if (std::holds_alternative<If>(node.action)) facts.erase(facts.begin());
  return {Nested(node, std::move(facts)), ids_of(node.inputs), ids_of(node.outputs)};
}

}  // namespace

Nested::Nested(const Node& node, std::vector<std::optional<Fact>> captures)
    : label_(to_string(node)), captures_(std::move(captures)) {
  if (const auto* branches = std::get_if<If>(&node.action)) {
    bodies_ = {branches->else_branch, branches->then_branch};
  } else {
    bodies_ = {std::get<Deferred>(node.action).body};
  }
}

Nested::Key Nested::key(Tensors inputs) const {
  Key key{0};
  if (has_condition()) {
    const Tensor& condition = inputs.front();
    require(condition.element() == Element::boolean && condition.count() == 1,
            "{}: the condition must be one bool, not {}", label_, condition);
    key[0] = condition.get<uint8_t>(0);
  }
  for (size_t i = 0; i < captures_.size(); ++i) {
    const Tensor& capture = captures(inputs)[i];
    if (!captures_[i])
      key.insert(key.end(), {static_cast<uint8_t>(capture.element()), static_cast<uint8_t>(capture.rank())});
  }
  return key;
}

const Plan& Nested::plan(Tensors inputs, Compiler& compiler) const {
  const Key wanted = key(inputs);
  const std::scoped_lock lock(compiler.mutex);
  std::unique_ptr<const Plan>& plan = plans_[wanted];
  if (plan) return *plan;
  std::vector<std::optional<Fact>> facts = captures_;
  for (size_t i = 0; i < facts.size(); ++i) {
    if (facts[i]) continue;
    const Tensor& capture = captures(inputs)[i];
    facts[i] = Fact{capture.element(), Shape(capture.rank())};
    for (Dim& dim : facts[i]->shape) dim = Dim::symbol();
  }
  plan = compile(*specialize(*bodies_[wanted[0]], facts), compiler);
  return *plan;
}

std::unique_ptr<const Plan> compile(Graph& graph, Compiler& compiler) {
  defer_untyped(graph);
  const Options& options = compiler.options;
  if (options.optimize) optimize(graph, options.place, options.disabled);

  auto plan = std::make_unique<Plan>();
  plan->value_count = graph.value_count();
  for (const Port& port : graph.inputs()) plan->inputs.push_back(port.value.id());
  for (const Port& port : graph.outputs()) plan->outputs.push_back(port.value.id());

  BlockCompiler blocks(graph, compiler.cpu, compiler.gpu, options.plain_arithmetic);
  for (const auto& [name, value] : graph.outputs()) {
    if (is_constant(graph, value) && is_boxed(value.element()))
      plan->constants.emplace_back(value.id(), value.fact().constant);
  }
  for (const Stage& stage : cut_into_stages(graph, blocks)) {
    if (!stage.is_block) {
      plan->stages.push_back(lone_stage(*stage.nodes[0], graph, blocks, *plan));
    } else if (!stage.outputs.empty()) {
      Values inputs;
      Block block = blocks.compile(stage.nodes, stage.place, stage.outputs, inputs);
      plan->stages.push_back({std::move(block), ids_of(inputs), ids_of(stage.outputs), stage.results});
    }
  }
  return plan;
}

}  // namespace sprat
