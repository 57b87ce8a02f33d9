// The passes, in the order in which they run.
#pragma once

#include "graph/graph.hpp"

namespace sprat {

// Gathers the nodes that read untyped values into a Deferred node, so that no pass or kernel meets one.
// Afterwards only If and Deferred nodes and the graph's outputs read untyped values, and no Call is left.
void defer_untyped(Graph& graph);

// Rewrites the graph into one that gives the same outputs sooner. It knows no device. Follows `defer_untyped`.
// The bodies of If and Deferred nodes are optimized when they are specialized.
void optimize(Graph& graph);

struct Pass {
  std::string_view name;
  void (*run)(Graph& graph);
};

// What `optimize` runs.
std::span<const Pass> all_passes();

}  // namespace sprat
