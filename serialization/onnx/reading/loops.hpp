// ONNX's Loop, Scan and SequenceMap, all as sprat's Loop.
#pragma once

#include "graph/graph.hpp"

namespace sprat {

// The graph in a node's attribute "body".
struct Subgraph {
  std::shared_ptr<const Graph> graph;  // Its inputs are untyped: those that it declares, then one for each capture.
  Values captures;
  // As declared.
  std::vector<Fact> inputs;
  std::vector<Fact> outputs;
};

// `call` is one of the three, without its body. `origin` names it.
Values import_loop(Graph& graph, const Call& call, const std::string& origin, Values inputs, const Subgraph& body);

}  // namespace sprat
