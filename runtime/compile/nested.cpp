#include "runtime/compile/nested.hpp"

#include <ranges>

#include "ops/core/fork.hpp"
#include "ops/core/log.hpp"
#include "runtime/compile/plan.hpp"

namespace sprat {

bool is_true(const Tensor& condition) {
  if (condition.element() != Element::boolean || condition.count() != 1) check_condition(Fact::of(condition));
  return *condition.data<uint8_t>() != 0;  // NumPy takes any byte but 0 as true.
}

Nested::Nested(const Node& node, const Graph& graph, MaybeFacts inputs, int depth)
    : label_(to_string(node)), depth_(depth), captures_(std::move(inputs)) {
  if (const auto* branches = std::get_if<If>(&node.action)) {
    bodies_ = {branches->else_branch, branches->then_branch};
    captures_.erase(captures_.begin());
  } else if (const auto* loop = std::get_if<Loop>(&node.action)) {
    bodies_ = {loop->body};
    loop_ = *loop;
    captures_.erase(captures_.begin());
    captures_.front() = Fact{Element::i64};  // The trip's number takes the place of the condition.
    learn_from_outputs(node, graph);
  } else {
    bodies_ = {std::get<Deferred>(node.action).body};
  }
}

// What holds of a carried value in the end holds in every trip.
void Nested::learn_from_outputs(const Node& node, const Graph& graph) {
  MaybeFacts outputs = maybe_facts_of(graph, node.outputs);
  const size_t carried = loop_->carried.size();
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::optional<Fact>& fact = outputs[i];
    if (i < carried) {
      captures_[1 + i] = std::move(fact);
    } else if (fact) {
      // What later stages rely on counts for more than what the file says.
      Loop::Scanned& scanned = loop_->scanned[i - carried];
      fact->shape.erase(fact->shape.begin() + axis_in(scanned.axis, fact->rank()));
      scanned.declared = std::move(fact);
    }
  }
}

Nested::Key Nested::key(Tensors inputs) const {
  Key key{static_cast<uint8_t>(has_condition() && within(label_, [&] { return is_true(inputs.front()); }))};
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
  MaybeFacts facts = captures_;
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

// Nesting is bounded at import, and so is this recursion.
void compile_bodies(const Plan& plan, Compiler& compiler) {
  for (const Plan::Stage& stage : plan.stages) {
    const auto* nested = std::get_if<Nested>(&stage.work);
    if (nested == nullptr) continue;
    for (const Plan* body : nested->compile_ahead(compiler)) compile_bodies(*body, compiler);
  }
}

}  // namespace sprat
