// Adding a Loop to a graph, and finding what holds of its outputs however many trips it makes.
#include <algorithm>
#include <limits>

#include "graph/graph.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

constexpr size_t first_carried = 2;  // Among the node's inputs.
constexpr int max_guesses = 4;

bool is_true(const Graph& graph, Value value) {
  return graph.is_typed(value) && value.element() == Element::boolean && value.fact().scalar() == 1;
}

bool has_bodies(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node* node) {
    return std::holds_alternative<If>(node->action) || std::holds_alternative<Loop>(node->action);
  });
}

// Guesses the facts of the carried values, and loosens them until a trip keeps them true.
class Invariant {
 public:
  Invariant(const Loop& loop, const Values& inputs, const Symbols& outer) : loop_(loop), outer_(outer) {
    given_.emplace_back(Fact{Element::i64});
    for (const Value input : std::span(inputs).subspan(first_carried)) given_.emplace_back(input.fact());
    for (std::optional<Fact>& fact : carried()) fact = Fact{fact->element, fact->shape};
  }

  std::span<std::optional<Fact>> carried() { return std::span(given_).subspan(1, loop_.carried.size()); }

  // The body under facts that hold in every trip. Null if none are found.
  std::unique_ptr<Graph> find() {
    // With one guess where bodies nest, the time does not multiply with their depth.
    for (int left = has_bodies(*loop_.body) ? 1 : max_guesses; left > 0; --left) {
      if (left == 1) forget_sizes();
      std::unique_ptr<Graph> body = specialize(*loop_.body, given_);
      bool holds = true;
      for (size_t i = 0; i < loop_.carried.size(); ++i) {
        if (loop_.carried[i] == Loop::Carry::replaced && loosen(*body, i)) holds = false;
      }
      if (holds) return body;
    }
    return nullptr;
  }

 private:
  void forget_sizes() {
    for (std::optional<Fact>& fact : carried()) {
      if (fact) fact->shape = unknown_shape(fact->rank());
    }
  }

  // Whether a trip may break the fact of this carried value.
  bool loosen(const Graph& body, size_t index) {
    std::optional<Fact>& fact = carried()[index];
    if (!fact) return false;
    const Value before = body.inputs()[1 + index].value;
    const Value after = body.outputs()[1 + index].value;
    if (!body.is_typed(after) || after.element() != fact->element || after.rank() != fact->rank()) {
      fact.reset();
      return true;
    }
    bool changed = false;
    for (int axis = 0; axis < fact->rank(); ++axis) {
      const bool is_free = !outer_.covers(fact->shape[axis]);
      if (is_free || before.shape()[axis] == after.shape()[axis]) continue;
      fact->shape[axis] = Dim::symbol();
      changed = true;
    }
    return changed;
  }

  const Loop& loop_;
  const Symbols& outer_;
  MaybeFacts given_;  // For the body's inputs.
};

}  // namespace

void check_condition(const Fact& condition) {
  require(condition.element == Element::boolean && may_equal(condition.shape.count(), 1),
          "the condition must be one bool, not {}", condition);
}

void check_trips(const Fact& trips) {
  require(trips.element == Element::i64 && may_equal(trips.shape.count(), 1),
          "the count of trips must be one int64, not {}", trips);
}

Values Graph::repeat(Loop loop, Values inputs) {
  MaybeFacts outputs(loop.carried.size() + loop.scanned.size());
  within(to_string(Node{Loop{}, {}, {}, origins_}), [&] {
    if (is_typed(inputs[0])) check_trips(fact(inputs[0]));
    if (is_typed(inputs[1])) check_condition(fact(inputs[1]));
    const bool is_endless = is_typed(inputs[0]) && is_true(*this, inputs[1]) &&
                            fact(inputs[0]).integers() == Extents{std::numeric_limits<int64_t>::max()} &&
                            is_true(*loop.body, loop.body->outputs()[0].value);
    require(!is_endless, "it never ends: it has no count of trips, and its condition is always true");
    if (are_typed(inputs)) outputs = facts_after(loop, inputs);
  });
  return add_node(std::move(loop), std::move(inputs), std::move(outputs));
}

MaybeFacts Graph::facts_after(const Loop& loop, const Values& inputs) const {
  MaybeFacts outputs(loop.carried.size() + loop.scanned.size());
  Invariant invariant(loop, inputs, symbols_);
  std::unique_ptr<Graph> body;
  try {
    body = invariant.find();
  } catch (const Error&) {
    return outputs;  // A body that cannot take these inputs is a mistake only in a run that makes a trip.
  }
  if (!body) return outputs;
  std::ranges::copy(invariant.carried(), outputs.begin());

  const std::optional<std::vector<Dim>> most = fact(inputs[0]).dims();
  const bool makes_all = most && is_true(*this, inputs[1]) && is_true(*body, body->outputs()[0].value);
  const Dim trips = makes_all ? max(most->front(), 0) : Dim::symbol();
  for (size_t i = loop.carried.size(); i < outputs.size(); ++i) {
    const Value scanned = body->outputs()[1 + i].value;
    if (!body->is_typed(scanned)) continue;
    require(!is_container(scanned.element()) && scanned.rank() < max_rank, "{} cannot be stacked", scanned.fact());
    Shape shape = scanned.shape();
    for (Dim& size : shape) {
      if (!symbols_.covers(size)) size = Dim::symbol();
    }
    shape.insert(shape.begin() + axis_in(loop.scanned[i - loop.carried.size()].axis, shape.rank() + 1), trips);
    outputs[i] = Fact{scanned.element(), std::move(shape)};
  }
  return outputs;
}

}  // namespace sprat
