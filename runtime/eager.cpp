#include "runtime/eager.hpp"

#include <algorithm>

namespace sprat {
namespace {

Procedure procedure_of(const Node& node) {
  const Op* op = node.op();
  if (op == nullptr) return std::get<Procedure>(node.action);
  return {.name = std::string(op->name()),
          .run = [op = *op](Tensors inputs) { return std::vector{evaluate(op, inputs)}; }};
}

}  // namespace

bool Eager::takes(const Node& node, const Graph& graph) {
  if (node.op() == nullptr) return std::holds_alternative<Procedure>(node.action);
  const auto holds_boxes = [&](Value value) { return graph.is_typed(value) && is_boxed(value.element()); };
  return std::ranges::any_of(node.inputs, holds_boxes);
}

Eager::Eager(const Node& node) : procedure_(procedure_of(node)), label_(to_string(node)), origins_(node.origins) {}

void Eager::run(Tensors inputs, std::span<Tensor> outputs) const try {
  if (procedure_.infer) procedure_.infer(facts_of(inputs));
  std::vector<Tensor> results = procedure_.run(inputs);
  std::ranges::move(results, outputs.begin());
} catch (const Error& error) {
  throw error.within(label_);
}

}  // namespace sprat
