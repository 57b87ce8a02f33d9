// A node that runs on the CPU as a stage of its own, and allocates its outputs as it goes.
#pragma once

#include "graph/graph.hpp"

namespace sprat {

class Eager {
 public:
  // A Procedure, or an operator on strings, which no arena can hold.
  static bool takes(const Node& node, const Graph& graph);

  Eager(const Node& node, const Graph& graph);

  const Procedure& procedure() const { return procedure_; }
  const std::vector<std::string>& origins() const { return origins_; }
  void run(Tensors inputs, std::span<Tensor> outputs) const;

 private:
  Procedure procedure_;
  MaybeFacts promised_;  // What later stages were compiled for.
  std::string label_;
  std::vector<std::string> origins_;
};

}  // namespace sprat
