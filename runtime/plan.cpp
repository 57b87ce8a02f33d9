#include "runtime/plan.hpp"

#include <ranges>

#include "graph/optimize.hpp"

namespace sprat {
namespace {

using Nodes = std::vector<const Node*>;

std::vector<int> ids_of(const Values& values) {
  std::vector<int> ids(values.size());
  std::ranges::transform(values, ids.begin(), &Value::id);
  return ids;
}

bool is_constant(const Graph& graph, Value value) { return graph.is_typed(value) && value.fact().constant; }

// The nodes of each stage. The last stage is a block, if only an empty one.
std::vector<Nodes> cut_into_stages(const Graph& graph) {
  std::vector<Nodes> stages(1);
  std::vector<size_t> stage_of(graph.value_count(), -1);
  std::vector<bool> follows_from_sizes(graph.value_count());
  const auto is_here = [&](Value value) { return stage_of[value.id()] == stages.size() - 1; };
  const auto is_known = [&](Value value) {
    return is_constant(graph, value) || (is_here(value) && follows_from_sizes[value.id()]);
  };
  for (const Node* node : graph.nodes()) {
    const Op* op = node->op();
    if (op == nullptr) {
      if (stages.back().empty()) stages.pop_back();
      stages.insert(stages.end(), {{node}, {}});
      continue;
    }
    const auto inputs = std::views::iota(size_t{0}, node->inputs.size());
    const auto waits = [&](size_t i) {
      return op->shaping().contains(i) && is_here(node->inputs[i]) && !is_known(node->inputs[i]);
    };
    if (std::ranges::any_of(inputs, waits)) stages.emplace_back();
    const int output = node->outputs[0].id();
    follows_from_sizes[output] =
        std::ranges::all_of(inputs, [&](size_t i) { return op->measured().contains(i) || is_known(node->inputs[i]); });
    stage_of[output] = stages.size() - 1;
    stages.back().push_back(node);
  }
  return stages;
}

// For each stage, the values that it makes for later stages or for the caller.
std::vector<Values> outputs_of(const std::vector<Nodes>& stages, const Graph& graph) {
  std::vector<Values> outputs(stages.size());
  // The last stage copies the outputs that no node makes, since they must not share an input's or constant's memory.
  std::vector<size_t> stage_of(graph.value_count(), stages.size() - 1);
  std::vector<bool> listed(graph.value_count());
  const auto list = [&](Value value) {
    if (!listed[value.id()]) outputs[stage_of[value.id()]].push_back(value);
    listed[value.id()] = true;
  };
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    for (const Node* node : stages[stage]) {
      for (const Value input : node->inputs) {
        if (graph.producer(input) != nullptr && stage_of[input.id()] != stage) list(input);
      }
      for (const Value output : node->outputs) stage_of[output.id()] = stage;
    }
  }
  for (const Port& port : graph.outputs()) list(port.value);
  return outputs;
}

Plan::Stage nested_stage(const Node& node, const Graph& graph, BlockCompiler& blocks, Plan& plan) {
  std::vector<std::optional<Fact>> facts;
  for (const Value input : node.inputs) {
    facts.push_back(graph.is_typed(input) ? std::optional(input.fact()) : std::nullopt);
    if (is_constant(graph, input)) plan.constants.emplace_back(input.id(), facts.back()->constant = blocks.keep(input));
  }
  if (std::holds_alternative<If>(node.action)) facts.erase(facts.begin());
  return {Nested(node, std::move(facts)), ids_of(node.inputs), ids_of(node.outputs)};
}

// Whether or not it succeeds, the graph's constants may be freed afterwards.
class CompileScope {
 public:
  explicit CompileScope(Backend& backend) : backend_(backend) {}
  CompileScope(const CompileScope&) = delete;
  CompileScope& operator=(const CompileScope&) = delete;
  ~CompileScope() { backend_.finish_compiling(); }

 private:
  Backend& backend_;
};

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
  if (bodies_.size() > 1) {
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
  if (compiler.options.optimize) optimize(graph);

  auto plan = std::make_unique<Plan>();
  plan->value_count = graph.value_count();
  for (const Port& port : graph.inputs()) plan->inputs.push_back(port.value.id());
  for (const Port& port : graph.outputs()) plan->outputs.push_back(port.value.id());

  const CompileScope scope(compiler.backend);
  BlockCompiler blocks(graph, compiler.backend, compiler.options.plain_arithmetic);
  const std::vector<Nodes> stages = cut_into_stages(graph);
  const std::vector<Values> outputs = outputs_of(stages, graph);
  for (size_t i = 0; i < stages.size(); ++i) {
    if (!stages[i].empty() && stages[i][0]->op() == nullptr) {
      plan->stages.push_back(nested_stage(*stages[i][0], graph, blocks, *plan));
    } else if (!outputs[i].empty()) {
      Values inputs;
      Block block = blocks.compile(stages[i], outputs[i], inputs);
      plan->stages.push_back({std::move(block), ids_of(inputs), ids_of(outputs[i])});
    }
  }

  return plan;
}

}  // namespace sprat
