// Graphs whose ranks are known only in a run: setting their untyped part aside, and typing it later.
#include <algorithm>
#include <unordered_set>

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

// Each such node may put the rest of its body into a body again. A limit to their number keeps that nesting shallow.
constexpr int max_openers = 16;

// Other nodes may do so too, as a Squeeze of free sizes does. Deeper bodies are smaller, so even a chain of those ends.
int most_nodes_at(int depth) { return 1 << std::max(18 - depth, 0); }

// Whether its outputs may well be untyped even once its inputs are typed.
bool opens_types(const Node& node) {
  const auto* call = std::get_if<Call>(&node.action);
  if (!call) return !node.op();
  return call->name == "SequenceAt" || call->name == "ConcatFromSequence" || call->name == "OptionalGetElement";
}

// Copies nodes of a graph into the body of a Deferred node. What they read from outside becomes its inputs.
class BodyBuilder {
 public:
  BodyBuilder(const Graph& outer, std::span<const Node* const> nodes)
      : outer_(outer), nodes_(nodes.begin(), nodes.end()) {
    for (const Node* node : nodes) add(*node);
  }

  void replace_nodes_in(Graph& outer) {
    body_->detach_constants();
    const Values deferred = outer.defer({body_}, captures_);
    for (size_t i = 0; i < deferred.size(); ++i) outer.replace(results_[i], deferred[i]);
  }

 private:
  void add(const Node& node) {
    Values arguments;
    for (const Value input : node.inputs) arguments.push_back(input ? copy_of(input) : input);
    const Values results = body_->replay(node, std::move(arguments));
    for (size_t i = 0; i < results.size(); ++i) {
      const Value output = node.outputs[i];
      copies_[output.id()] = results[i];
      if (std::ranges::all_of(outer_.uses(output), [&](const Use& use) { return nodes_.contains(use.node); })) continue;
      body_->add_output({}, results[i]);
      results_.push_back(output);
    }
  }

  Value copy_of(Value value) {
    Value& copy = copies_[value.id()];
    if (copy) return copy;
    if (outer_.is_typed(value) && value.fact().constant) return copy = body_->constant(value.fact().constant);
    captures_.push_back(value);
    return copy = body_->add_input({}, std::nullopt);
  }

  const Graph& outer_;
  std::shared_ptr<Graph> body_ = std::make_shared<Graph>();
  std::unordered_set<const Node*> nodes_;
  std::unordered_map<int, Value> copies_;  // By the outer id.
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

void defer_untyped(Graph& graph, int depth) {
  graph.remove_unused();
  // A node that reads an untyped value gives only untyped ones, so these are all that lie downstream.
  std::vector<const Node*> waiting = graph.nodes();
  std::erase_if(waiting, [&](const Node* node) {
    return std::ranges::all_of(node->inputs, [&](Value input) { return !input || graph.is_typed(input); });
  });
  for (auto first = waiting.begin(); first != waiting.end();) {
    auto last = first;
    const auto end = std::ranges::next(first, most_nodes_at(depth), waiting.end());
    for (int openers = 0; last != end && openers < max_openers; ++last) openers += opens_types(**last) ? 1 : 0;
    BodyBuilder body(graph, {first, last});
    graph.set_origins((*first)->origins);
    body.replace_nodes_in(graph);
    first = last;
  }
}

}  // namespace sprat
