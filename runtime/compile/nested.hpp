// An If, a Loop or a Deferred node. A body is compiled when a run first needs it, for the types that it sees then.
#pragma once

#include <map>

#include "graph/graph.hpp"

namespace sprat {

struct Compiler;
struct Plan;

// Of an If or a Loop. Throws unless it is one bool.
bool is_true(const Tensor& condition);

class Nested {
 public:
  // Which body, then the element type and rank of each untyped input.
  using Key = absl::InlinedVector<uint8_t, 16>;

  // `inputs` are what holds of the node's, and `depth` is the number of bodies around its graph.
  Nested(const Node& node, const Graph& graph, MaybeFacts inputs, int depth);

  const std::string& label() const { return label_; }
  bool has_condition() const { return bodies_.size() > 1; }
  const std::optional<Loop>& loop() const { return loop_; }
  // The inputs after an If's condition. For a Loop, all of these take the body's inputs, not the node's.
  Tensors captures(Tensors inputs) const { return inputs.last(captures_.size()); }
  Key key(Tensors inputs) const;
  const Plan& plan(Tensors inputs, Compiler& compiler) const;
  // Compiles each body whose types need no run to tell, and returns all that are compiled by now.
  std::vector<const Plan*> compile_ahead(Compiler& compiler) const;

 private:
  void learn_from_outputs(const Node& node, const Graph& graph);
  std::unique_ptr<const Plan> compile_body(size_t body, const MaybeFacts& inputs, Compiler& compiler) const;

  std::string label_;
  int depth_;
  std::vector<std::shared_ptr<const Graph>> bodies_;
  MaybeFacts captures_;  // What holds of the inputs of a body.
  std::optional<Loop> loop_;
  mutable std::map<Key, std::unique_ptr<const Plan>> plans_;
};

// Compiles ahead at every depth.
void compile_bodies(const Plan& plan, Compiler& compiler);

}  // namespace sprat
