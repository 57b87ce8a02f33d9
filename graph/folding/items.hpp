// Follows the items of sequences that the graph itself puts together, so that those need never be made.
#pragma once

#include "graph/graph.hpp"

namespace sprat {

// The result of a valid call on a sequence, in terms of that sequence's items. Null unless they are known.
Value follow_items(Graph& graph, const Call& call, const Values& inputs);

}  // namespace sprat
