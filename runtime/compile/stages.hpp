// Cuts a graph into stages wherever sizes or control depend on computed data, or the next node runs elsewhere.
#pragma once

#include "runtime/compile/block.hpp"

namespace sprat {

// Either the nodes of a block, or one node that is eager or has a body.
struct Stage {
  std::vector<const Node*> nodes;
  bool is_block = true;
  std::optional<Place> place;  // Empty if all of the nodes can run anywhere.
  Values outputs;              // What it makes for later stages or for the caller.
  // For each of those, which of the graph's outputs it is, if no later stage reads it. Otherwise -1.
  std::vector<int> results;
};

// The last stage is a block, if only an empty one. It copies the outputs that no node makes, except in a body.
std::vector<Stage> cut_into_stages(const Graph& graph, BlockCompiler& compiler, bool is_body);

}  // namespace sprat
