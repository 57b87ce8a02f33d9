#include "runtime/plan.hpp"

#include <ranges>

#include "graph/layouts/layouts.hpp"
#include "graph/optimize.hpp"
#include "ops/core/fork.hpp"
#include "ops/core/log.hpp"
#include "runtime/stages.hpp"

namespace sprat {
namespace {

std::vector<int> ids_of(const Values& values) {
  std::vector<int> ids(values.size());
  std::ranges::transform(values, ids.begin(), &Value::id);
  return ids;
}

// `facts` are those of the node's inputs. What holds of a carried value in the end holds in every trip.
Nested nested_loop(const Node& node, const Graph& graph, int depth, MaybeFacts facts) {
  Loop loop = std::get<Loop>(node.action);
  facts.erase(facts.begin());
  facts.front() = Fact{Element::i64};
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    std::optional<Fact> fact = graph.is_typed(node.outputs[i]) ? std::optional(node.outputs[i].fact()) : std::nullopt;
    if (i < loop.carried.size()) {
      facts[1 + i] = std::move(fact);
    } else if (fact) {
      // What later stages rely on counts for more than what the file says.
      Loop::Scanned& scanned = loop.scanned[i - loop.carried.size()];
      fact->shape.erase(fact->shape.begin() + axis_in(scanned.axis, fact->rank()));
      scanned.declared = std::move(fact);
    }
  }
  return {node, depth, std::move(facts), std::move(loop)};
}

// Of a node that is in no block.
Plan::Stage lone_stage(const Node& node, const Graph& graph, int depth, BlockCompiler& blocks, Plan& plan) {
  std::vector<std::optional<Fact>> facts;
  for (const Value input : node.inputs) {
    facts.push_back(graph.is_typed(input) ? std::optional(input.fact()) : std::nullopt);
    if (!is_constant(graph, input)) continue;
    plan.constants.emplace_back(input.id(), facts.back()->constant = blocks.keep(input, Place::cpu));
  }
  if (Eager::takes(node, graph)) return {Eager(node, graph), ids_of(node.inputs), ids_of(node.outputs)};
  if (std::holds_alternative<Loop>(node.action)) {
    return {nested_loop(node, graph, depth, std::move(facts)), ids_of(node.inputs), ids_of(node.outputs)};
  }
  if (std::holds_alternative<If>(node.action)) facts.erase(facts.begin());
  return {Nested(node, depth, std::move(facts)), ids_of(node.inputs), ids_of(node.outputs)};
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

Nested::Nested(const Node& node, int depth, std::vector<std::optional<Fact>> captures, std::optional<Loop> loop)
    : label_(to_string(node)), depth_(depth), captures_(std::move(captures)), loop_(std::move(loop)) {
  if (const auto* branches = std::get_if<If>(&node.action)) {
    bodies_ = {branches->else_branch, branches->then_branch};
  } else {
    bodies_ = {loop_ ? loop_->body : std::get<Deferred>(node.action).body};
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
    if (captures_[i]) continue;
    key.insert(key.end(), {static_cast<uint8_t>(capture.element()), static_cast<uint8_t>(capture.rank())});
  }
  return key;
}

std::unique_ptr<const Plan> Nested::compile_body(size_t body, const MaybeFacts& inputs, Compiler& compiler) const {
  const FoldingAllowance::Scope folding(compiler.allowance);
  return compile(*specialize(*bodies_[body], inputs), compiler, depth_ + 1);
}

const Plan& Nested::plan(Tensors inputs, Compiler& compiler) const {
  const Key wanted = key(inputs);
  const ForkSafeLock lock(compiler.mutex);
  std::unique_ptr<const Plan>& plan = plans_[wanted];
  if (plan) return *plan;
  std::vector<std::optional<Fact>> facts = captures_;
  for (size_t i = 0; i < facts.size(); ++i) {
    if (facts[i]) continue;
    const Tensor& capture = captures(inputs)[i];
    facts[i] = Fact{capture.element(), Shape(capture.rank())};
    for (Dim& dim : facts[i]->shape) dim = Dim::symbol();
  }
  plan = compile_body(wanted[0], facts, compiler);
  return *plan;
}

std::vector<const Plan*> Nested::compile_ahead(Compiler& compiler) const {
  const ForkSafeLock lock(compiler.mutex);
  const bool is_typed = std::ranges::all_of(captures_, &std::optional<Fact>::has_value);
  for (size_t body = 0; is_typed && body < bodies_.size(); ++body) {
    std::unique_ptr<const Plan>& plan = plans_[{static_cast<uint8_t>(body)}];
    try {
      if (!plan) plan = compile_body(body, captures_, compiler);
    } catch (const Error& error) {
      // A branch that is never taken need not be valid.
      log(LogLevel::debug, text("{} has a body that cannot be compiled: {}", label_, error.what()));
    }
  }
  std::vector<const Plan*> compiled;
  for (const auto& plan : std::views::values(plans_)) {
    if (plan) compiled.push_back(plan.get());
  }
  return compiled;
}

void run_passes(Graph& graph, const Options& options, Journal& journal, int depth) {
  defer_untyped(graph, depth);
  Names disabled = options.disabled;
  // Products in bf16 hold their weights in 16 bits anyway, and are faster on many rows.
  if (options.precision == Element::bf16) disabled.emplace("exact-halves");
  if (options.optimize) optimize(graph, options.place, disabled, &journal);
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
