#include "runtime/compile/eager.hpp"

#include <algorithm>

#include "runtime/compile/known.hpp"
#include "runtime/signature.hpp"

namespace sprat {
namespace {

Procedure procedure_of(const Node& node) {
  const Op* op = node.op();
  if (op == nullptr) return std::get<Procedure>(node.action);
  return {.name = std::string(op->name()),
          .run = [op = *op](Tensors inputs) { return std::vector{evaluate(op, inputs)}; }};
}

// A host's shape rule may say one thing of free sizes, and another of those in a run.
void check_result(const Fact& promised, const Tensor& result, size_t index) {
  require(result.element() == promised.element && may_have(promised.shape, result.extents()),
          "output {} is {}, but the shape rule gave {} before the run", index, result, promised);
}

}  // namespace

bool Eager::takes(const Node& node, const Graph& graph) {
  if (node.op() == nullptr) return std::holds_alternative<Procedure>(node.action);
  const auto holds_boxes = [&](Value value) { return graph.is_typed(value) && is_boxed(value.element()); };
  return std::ranges::any_of(node.inputs, holds_boxes);
}

Eager::Eager(const Node& node, const Graph& graph)
    : procedure_(procedure_of(node)),
      promised_(maybe_facts_of(graph, node.outputs)),
      label_(to_string(node)),
      origins_(node.origins) {}

void Eager::run(Tensors inputs, std::span<Tensor> outputs) const try {
  if (procedure_.infer) procedure_.infer(facts_of(inputs));
  std::vector<Tensor> results = procedure_.run(inputs);
  for (size_t i = 0; i < promised_.size(); ++i) {
    if (promised_[i]) check_result(*promised_[i], results[i], i);
  }
  std::ranges::move(results, outputs.begin());
} catch (const Error& error) {
  throw error.within(label_);
}

}  // namespace sprat
