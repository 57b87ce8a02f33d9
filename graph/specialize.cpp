// Graphs whose ranks are known only in a run: setting their untyped part aside, and typing it later.
#include <algorithm>

#include "graph/graph.hpp"
#include "graph/optimize.hpp"

namespace sprat {
namespace {

// What the nodes read in place of an input, some of whose contents may be known.
Value best_known(Graph& graph, Value input, const std::optional<Fact>& fact) {
  if (fact && fact->constant) return graph.constant(fact->constant);
  const Value measured = fact && fact->symbolic ? graph.measure(*fact, *fact->symbolic) : Value();
  return measured ? measured : input;
}

// Copies nodes of a graph into the body of a Deferred node. What they read from outside becomes its inputs.
class BodyBuilder {
 public:
  explicit BodyBuilder(const Graph& outer) : outer_(outer), copies_(outer.value_count()) {}

  void add(const Node& node) {
    Values arguments;
    for (const Value input : node.inputs) arguments.push_back(input ? copy_of(input) : input);
    const Values results = body_->replay(node, std::move(arguments));
    for (size_t i = 0; i < results.size(); ++i) {
      const Value output = node.outputs[i];
      copies_[output.id()] = results[i];
      if (std::ranges::all_of(outer_.uses(output), &Use::node)) continue;
      body_->add_output({}, results[i]);
      results_.push_back(output);
    }
  }

  void replace_nodes_in(Graph& outer) {
    body_->detach_constants();
    const Values deferred = outer.defer({body_}, captures_);
    for (size_t i = 0; i < deferred.size(); ++i) outer.replace(results_[i], deferred[i]);
  }

 private:
  Value copy_of(Value value) {
    Value& copy = copies_[value.id()];
    if (copy) return copy;
    if (outer_.is_typed(value) && value.fact().constant) return copy = body_->constant(value.fact().constant);
    captures_.push_back(value);
    return copy = body_->add_input({}, std::nullopt);
  }

  const Graph& outer_;
  std::shared_ptr<Graph> body_ = std::make_shared<Graph>();
  Values copies_;
  Values captures_;
  Values results_;  // The outer values that the body's outputs stand for.
};

}  // namespace

std::unique_ptr<Graph> specialize(const Graph& graph, std::span<const std::optional<Fact>> inputs) {
  require(inputs.size() == graph.inputs().size(), "a graph with {} inputs is given {}", graph.inputs().size(),
          inputs.size());
  auto copy = std::make_unique<Graph>();
  Values arguments;
  for (size_t i = 0; i < inputs.size(); ++i) arguments.push_back(copy->add_input(graph.inputs()[i].name, inputs[i]));
  // Only now, since contents may name the symbols of a later input.
  for (size_t i = 0; i < inputs.size(); ++i) arguments[i] = best_known(*copy, arguments[i], inputs[i]);
  const Values results = copy->replay(graph, arguments);
  for (size_t i = 0; i < results.size(); ++i) copy->add_output(graph.outputs()[i].name, results[i]);
  return copy;
}

void defer_untyped(Graph& graph) {
  graph.remove_unused();
  // A node that reads an untyped value gives only untyped ones, so these are all that lie downstream.
  std::vector<const Node*> waiting = graph.nodes();
  std::erase_if(waiting, [&](const Node* node) {
    return std::ranges::all_of(node->inputs, [&](Value input) { return !input || graph.is_typed(input); });
  });
  if (waiting.empty()) return;
  BodyBuilder body(graph);
  for (const Node* node : waiting) body.add(*node);
  graph.set_origins(waiting.front()->origins);
  body.replace_nodes_in(graph);
}

}  // namespace sprat
