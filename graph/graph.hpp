// The graph: nodes, and the values that flow between them.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "graph/symbols.hpp"
#include "ops/core/emitter.hpp"
#include "ops/registry.hpp"

namespace sprat {

class Graph;
struct Provenance;

// Tells where the next operator or procedure of this name comes from.
using Tracer = std::function<std::shared_ptr<const Provenance>(std::string_view name)>;

// Runs one of two graphs. The node's inputs are the condition, then the inputs of both branches.
struct If {
  std::shared_ptr<const Graph> then_branch;
  std::shared_ptr<const Graph> else_branch;
};

// Runs a graph again and again.
//
//   The node takes   the most trips, whether to start, the first carried values, and captures.
//   The body takes   the number of the trip, the carried values, and the captures.
//   The body gives   whether to go on, the next carried values, and scanned values.
//   The node gives   the last carried values, and each scanned value of all trips, stacked.
struct Loop {
  enum class Carry : uint8_t {
    replaced,
    appended,  // A sequence that the body does not read. The body gives only the item to add.
  };
  struct Scanned {
    int64_t axis = 0;              // That counts the trips. A negative one counts from the end.
    std::optional<Fact> declared;  // Of one trip. Used only if there is no trip, and inference cannot tell.
  };

  std::shared_ptr<const Graph> body;
  std::vector<Carry> carried;
  std::vector<Scanned> scanned;
};

// Runs a graph that cannot be compiled until a run shows the ranks of its inputs.
struct Deferred {
  std::shared_ptr<const Graph> body;
};

struct Node {
  // An Op has one output. A Call is not lowered yet, because an input's rank is unknown.
  std::variant<Op, Procedure, Call, If, Loop, Deferred> action;
  Values inputs;
  Values outputs;
  // The names, in the file, of the nodes that this one stands for.
  std::vector<std::string> origins;
  // Null unless a call emitted it, and a compiled file needs that call to make it again.
  std::shared_ptr<const Provenance> provenance;

  const Op* op() const { return std::get_if<Op>(&action); }
  template <class T>
  const T* as() const {
    return op() ? op()->as<T>() : nullptr;
  }
};

std::string to_string(const Node& node);  // "Conv node '/stem/conv'", to open an error message with.

std::vector<Fact> facts_of(const Values& values);

// An input or output.
struct Port {
  std::string name;
  Value value;
};

// One reading of a value: by input `index` of `node` or, if that is null, by the graph's output `index`.
struct Use {
  const Node* node = nullptr;
  int index = 0;
};

// Every node's shape rule runs as it is added, so a mistake throws at the call that made it. Nodes on constants and on
// sizes are folded at once. Values point at their graph, so it never moves.
class Graph final : public Emitter {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() override;

  // Building

  // Without a fact, the input is untyped: its element type and rank are known only in a run.
  Value add_input(std::string name, std::optional<Fact> fact);
  void add_output(std::string name, Value value);
  // Nodes added from now on stand for these nodes of the file.
  void set_origins(std::vector<std::string> origins);

  Value emit(Op op, Values inputs) override;
  Values emit(Procedure procedure, Values inputs) override;
  Value constant(Tensor tensor) override;
  Value sizes(const Shape& sizes) override;
  Values call(const Call& call, Values inputs);
  // The branches have untyped inputs, one for each of `captures`.
  Values branch(Value condition, If branches, Values captures);
  // The body's inputs are untyped.
  Values repeat(Loop loop, Values inputs);
  // The body has an untyped input for each of `captures`. The outputs are untyped.
  Values defer(Deferred deferred, Values captures);
  // Adds what `node`, of another graph, does to these inputs.
  Values replay(const Node& node, Values inputs);
  // Adds what all of `body` does to these inputs, and returns its outputs.
  Values replay(const Graph& body, const Values& inputs);
  // A tensor of this type and known shape that holds `contents`. Null if a symbol cannot be read off a value here.
  Value measure(const Fact& type, std::vector<Dim> contents);

  // Reading

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  // The nodes that the outputs depend on, each after those it reads.
  std::vector<const Node*> nodes() const;
  // Every value's id is below this.
  int value_count() const;

  bool is_typed(Value value) const;
  const Fact& fact(Value value) const override;
  // Null for an input or a constant.
  const Node* producer(Value value) const;
  // In no order. Exact once `remove_unused` has run; until then, it includes nodes that no output depends on.
  std::span<const Use> uses(Value value) const;
  // The output of a node, other than `except`, that applies `op` to `inputs`. Null if a short search finds none.
  Value find(const Op& op, const Values& inputs, const Node* except = nullptr) const;

  // Rewriting

  // Whatever read `old` now reads `value`, which must not depend on it. Returns the nodes that this leaves unused and
  // so removes, each before those it read.
  std::vector<const Node*> replace(Value old, Value value);
  // From now on `heir` also stands for the nodes of the file that `node` stood for.
  void inherit_origins(const Node& heir, const Node& node);
  // Removes the unused values with ids from `first` on, their nodes, and whatever only those read.
  void remove_unused(int first = 0);
  // Copies every constant out of its mapped file. For a body, which is compiled after the file has been let go.
  void detach_constants();
  // A removed value must not be used again. A removed node has no inputs or outputs, but keeps its operator.
  bool is_removed(Value value) const;
  Value value(int id) { return {*this, id}; }

 private:
  struct Entry : Node {
    int id = 0;
    std::vector<int> places;  // Of each input, among the uses of its value.
  };

  struct Slot {
    std::optional<Fact> fact;
    Entry* producer = nullptr;
    std::vector<Use> uses;
    bool pinned = false;  // An input or a shared constant, which stays even if unused.
    bool removed = false;
  };

  Slot& slot(Value value) { return slots_[value.id()]; }
  const Slot& slot(Value value) const { return slots_[value.id()]; }
  Entry& entry(const Node& node) { return entries_[static_cast<const Entry&>(node).id]; }

  Value add_value(std::optional<Fact> fact);
  Values add_node(decltype(Node::action) action, Values inputs, MaybeFacts outputs,
                  std::shared_ptr<const Provenance> provenance = {});
  void add_use(Value value, Use use);
  void drop_use(Entry& node, int index);
  void remove_if_unused(Value value, std::vector<const Node*>& removed);

  bool are_typed(const Values& values) const;
  MaybeFacts facts_after(const If& branches, const Values& captures) const;
  MaybeFacts facts_after(const Loop& loop, const Values& inputs) const;
  std::vector<const Node*> depth_first(const std::vector<int>& urgency) const;

  // Deques, so that references to nodes and facts last.
  std::deque<Entry> entries_;
  std::deque<Slot> slots_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<std::string> origins_;
  std::unordered_map<std::string, Value> small_constants_;  // By type, extents and bits.
  Symbols symbols_;
  Tracer tracer_;  // While a call is lowered or a node is replayed.
};

// Throws unless it may be the condition of an If or a Loop, or a Loop's count of trips.
void check_condition(const Fact& condition);
void check_trips(const Fact& trips);

// A copy of `graph` whose inputs have these facts, with every call lowered whose inputs now have ranks.
// A fact with a constant makes that input a constant inside; the input stays listed.
std::unique_ptr<Graph> specialize(const Graph& graph, std::span<const std::optional<Fact>> inputs);

}  // namespace sprat
