// The passes, in the order in which they run.
#pragma once

#include <set>

#include "graph/graph.hpp"

namespace sprat {

using Names = std::set<std::string, std::less<>>;

// Gathers the nodes that read untyped values into a Deferred node, so that no pass or kernel meets one.
// Afterwards only If and Deferred nodes and the graph's outputs read untyped values, and no Call is left.
void defer_untyped(Graph& graph);

// Rewrites the graph into one that gives the same outputs sooner in that place. Follows `defer_untyped`.
// The bodies of If and Deferred nodes are optimized when they are specialized. Passes named in `disabled` are skipped.
void optimize(Graph& graph, Place place = Place::cpu, const Names& disabled = {});

struct Pass {
  std::string_view name;
  void (*run)(Graph& graph);
  bool only_for_gpu = false;
};

// What `optimize` runs.
std::span<const Pass> all_passes();

}  // namespace sprat
