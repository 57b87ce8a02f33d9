// What the graph around a value says about it, for kernels to choose their algorithms by.
#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace sprat {

struct Traits {
  // It reaches a rounding, a cast or a comparison through elementwise and moving steps alone. There, an error in its
  // last bit could change a result by a whole unit.
  bool exact = false;
  // It comes from a ReLU.
  bool sparse = false;
};

// By id.
std::vector<Traits> find_traits(const Graph& graph);

}  // namespace sprat
