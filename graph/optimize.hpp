// The passes, in the order in which they run.
#pragma once

#include "graph/graph.hpp"
#include "graph/journal.hpp"

namespace sprat {

// Gathers the nodes that read untyped values into a Deferred node, so that no pass or kernel meets one.
// Afterwards only If and Deferred nodes and the graph's outputs read untyped values, and no Call is left.
// `depth` is the number of bodies around the graph.
void defer_untyped(Graph& graph, int depth = 0);

// Rewrites the graph into one that gives the same outputs sooner in that place. Follows `defer_untyped`.
// The bodies of If and Deferred nodes are optimized when they are specialized.
// Passes and rules named in `disabled` are skipped. Adds to `journal`, unless that is null.
// Without `multiply`, large products of constants are left to the runs.
void optimize(Graph& graph, Place place = Place::cpu, const Names& disabled = {}, Journal* journal = nullptr,
              Multiplier multiply = {});

struct Pass {
  std::string_view name;
  void (*run)(Graph& graph, const PassContext& context);
  std::optional<Place> only_for;
};

// What `optimize` runs.
std::span<const Pass> all_passes();
// The passes, and the rules within them.
Names pass_switches();

}  // namespace sprat
