// The graph: nodes, and the values that flow between them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ops/core/emitter.hpp"
#include "ops/registry.hpp"

namespace sprat {

class Graph;

// Runs one of two graphs. The node's inputs are the condition, then the inputs of both branches.
struct If {
  std::shared_ptr<const Graph> then_branch;
  std::shared_ptr<const Graph> else_branch;
};

// Runs a graph that cannot be compiled until a run shows the ranks of its inputs.
struct Deferred {
  std::shared_ptr<const Graph> body;
};

struct Node {
  // An Op has one output. A Call is not lowered yet, because an input's rank is unknown.
  std::variant<Op, Call, If, Deferred> action;
  Values inputs;
  Values outputs;
  // The names, in the file, of the nodes that this one stands for.
  std::vector<std::string> origins;

  const Op* op() const { return std::get_if<Op>(&action); }
  template <class T>
  const T* as() const {
    return op() ? op()->as<T>() : nullptr;
  }
};

std::string to_string(const Node& node);  // "Conv node '/stem/conv'", to open an error message with.

// An input or output.
struct Port {
  std::string name;
  Value value;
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
  Value constant(Tensor tensor) override;
  Value sizes(const Shape& sizes) override;
  Values call(const Call& call, Values inputs);
  // The branches have untyped inputs, one for each of `captures`.
  Values branch(Value condition, If branches, Values captures);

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
};

// A copy of `graph` whose inputs have these facts, with every call lowered whose inputs now have ranks.
// A fact with a constant makes that input a constant inside; the input stays listed.
std::unique_ptr<Graph> specialize(const Graph& graph, std::span<const std::optional<Fact>> inputs);

}  // namespace sprat
