// How the graph stores its nodes and values, and keeps their uses exact as it is rewritten.
#include "graph/graph.hpp"

#include <algorithm>
#include <utility>

namespace sprat {
namespace {

// Equal constants up to this size are one value.
constexpr size_t max_shared_bytes = 512;
// These two keep rewriting linear in the size of the graph.
constexpr size_t max_origins = 64;
constexpr size_t max_searched_uses = 128;

std::string identity_of(const Tensor& tensor) {
  std::string key{static_cast<char>(tensor.element()), static_cast<char>(tensor.rank())};
  key.append(reinterpret_cast<const char*>(tensor.extents().data()), tensor.rank() * sizeof(int64_t));
  key.append(reinterpret_cast<const char*>(tensor.bytes()), tensor.byte_size());
  return key;
}

std::string_view name_of(const Node& node) {
  if (const Op* op = node.op()) return op->name();
  if (const auto* procedure = std::get_if<Procedure>(&node.action)) return procedure->name;
  if (const auto* call = std::get_if<Call>(&node.action)) return call->name;
  if (std::holds_alternative<Loop>(node.action)) return "Loop";
  return std::holds_alternative<If>(node.action) ? "If" : "Deferred";
}

}  // namespace

std::string to_string(const Node& node) {
  if (node.origins.empty() || node.origins.front().empty()) return text("{} node", name_of(node));
  return text("{} node '{}'", name_of(node), node.origins.front());
}

Graph::Graph() = default;
Graph::~Graph() = default;

Value Graph::add_input(std::string name, std::optional<Fact> fact) {
  if (fact) fact = Fact{fact->element, fact->shape};
  const Value input = add_value(std::move(fact));
  slot(input).pinned = true;
  inputs_.push_back({std::move(name), input});
  return input;
}

void Graph::add_output(std::string name, Value value) {
  require(value && &value.emitter() == this, "output '{}' is not a value of this graph", name);
  add_use(value, {.index = static_cast<int>(outputs_.size())});
  outputs_.push_back({std::move(name), value});
}

void Graph::set_origins(std::vector<std::string> origins) { origins_ = std::move(origins); }

Value Graph::constant(Tensor tensor) {
  require(static_cast<bool>(tensor), "a constant needs a tensor");
  if (tensor.byte_size() > max_shared_bytes) return add_value(Fact::of(tensor));
  Value& shared = small_constants_[identity_of(tensor)];
  if (!shared) {
    shared = add_value(Fact::of(tensor.detached()));
    slot(shared).pinned = true;
  }
  return shared;
}

const std::vector<Port>& Graph::inputs() const { return inputs_; }
const std::vector<Port>& Graph::outputs() const { return outputs_; }
int Graph::value_count() const { return static_cast<int>(slots_.size()); }
bool Graph::is_typed(Value value) const { return slot(value).fact.has_value(); }
const Node* Graph::producer(Value value) const { return slot(value).producer; }
std::span<const Use> Graph::uses(Value value) const { return slot(value).uses; }

void Graph::detach_constants() {
  for (Slot& each : slots_) {
    if (each.fact) each.fact->constant = each.fact->constant.detached();
  }
}

bool Graph::is_removed(Value value) const { return slot(value).removed; }

Value Graph::find(const Op& op, const Values& inputs, const Node* except) const {
  if (inputs.empty()) return {};
  const auto readers = uses(std::ranges::min(inputs, {}, [&](Value input) { return uses(input).size(); }));
  for (const auto [node, index] : readers.last(std::min(readers.size(), max_searched_uses))) {
    if (node && node != except && node->op() && node->inputs == inputs && *node->op() == op) return node->outputs[0];
  }
  return {};
}

const Fact& Graph::fact(Value value) const {
  const std::optional<Fact>& fact = slot(value).fact;
  if (!fact) fail(ErrorCode::unsupported, "a value's rank is needed, but is known only in a run");
  return *fact;
}

bool Graph::are_typed(const Values& values) const {
  return std::ranges::all_of(values, [&](Value value) { return !value || is_typed(value); });
}

Value Graph::add_value(std::optional<Fact> fact) {
  const Value added = value(value_count());
  if (fact) symbols_.introduce(added, fact->shape);
  slots_.push_back({.fact = std::move(fact)});
  return added;
}

Values Graph::add_node(decltype(Node::action) action, Values inputs, MaybeFacts outputs,
                       std::shared_ptr<const Provenance> provenance) {
  const int id = static_cast<int>(entries_.size());
  Entry& node =
      entries_.emplace_back(Entry{{std::move(action), std::move(inputs), {}, origins_, std::move(provenance)}, id});
  node.places.resize(node.inputs.size());
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    if (node.inputs[i]) add_use(node.inputs[i], {&node, i});
  }
  for (std::optional<Fact>& fact : outputs) {
    node.outputs.push_back(add_value(std::move(fact)));
    slot(node.outputs.back()).producer = &node;
  }
  return node.outputs;
}

void Graph::add_use(Value value, Use use) {
  std::vector<Use>& uses = slot(value).uses;
  if (use.node) entry(*use.node).places[use.index] = static_cast<int>(uses.size());
  uses.push_back(use);
}

// In constant time, however many uses the value has: the last one fills the gap.
void Graph::drop_use(Entry& node, int index) {
  std::vector<Use>& uses = slot(node.inputs[index]).uses;
  const int place = node.places[index];
  const Use moved = uses[place] = uses.back();
  if (moved.node) entry(*moved.node).places[moved.index] = place;
  uses.pop_back();
}

std::vector<const Node*> Graph::replace(Value old, Value value) {
  for (const Use use : std::exchange(slot(old).uses, {})) {
    (use.node ? entry(*use.node).inputs[use.index] : outputs_[use.index].value) = value;
    add_use(value, use);
  }
  std::vector<const Node*> removed;
  remove_if_unused(old, removed);
  return removed;
}

void Graph::inherit_origins(const Node& heir, const Node& node) {
  std::vector<std::string>& origins = entry(heir).origins;
  for (const std::string& origin : node.origins) {
    if (origins.size() < max_origins && std::ranges::count(origins, origin) == 0) origins.push_back(origin);
  }
}

void Graph::remove_unused(int first) {
  std::vector<const Node*> removed;
  for (int id = value_count() - 1; id >= first; --id) remove_if_unused(value(id), removed);
}

void Graph::remove_if_unused(Value first, std::vector<const Node*>& removed) {
  const auto is_unused = [&](Value value) { return slot(value).uses.empty(); };
  absl::InlinedVector<Value, 8> pending{first};
  while (!pending.empty()) {
    Slot& candidate = slot(pending.back());
    pending.pop_back();
    if (candidate.removed || candidate.pinned || !candidate.uses.empty()) continue;
    Entry* node = candidate.producer;
    if (!node) {
      candidate.removed = true;
      candidate.fact->constant = {};
    } else if (std::ranges::all_of(node->outputs, is_unused)) {
      for (int i = 0; i < std::ssize(node->inputs); ++i) {
        if (!node->inputs[i]) continue;
        drop_use(*node, i);
        pending.push_back(node->inputs[i]);
      }
      for (const Value output : node->outputs) slot(output).removed = true;
      node->inputs.clear();
      node->outputs.clear();
      if (!node->op()) node->action = Deferred{};  // Lets go of any weights inside.
      removed.push_back(node);
    }
  }
}

}  // namespace sprat
