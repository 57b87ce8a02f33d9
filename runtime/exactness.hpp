// Finds the values whose last bit may matter.
#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace sprat {

// By id, the values that reach a rounding, a cast or a comparison through elementwise and moving steps alone. There,
// an error far below f32's own could change a result by a whole unit.
std::vector<bool> find_exact(const Graph& graph);

}  // namespace sprat
