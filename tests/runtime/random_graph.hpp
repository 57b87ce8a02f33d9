// Random valid graphs, rich in the patterns that passes match and in near misses of them.
#pragma once

#include "tests/support/graphs.hpp"

namespace sprat::test {

// A graph follows from its genes. It stays valid without any of its layers, so a failure can be shrunk.
struct Genes {
  uint64_t inputs = 0;
  std::vector<uint64_t> layers;

  static Genes from(uint64_t seed);
};

struct RandomGraph {
  explicit RandomGraph(const Genes& genes);

  // Each draws its free sizes anew. They may be 0, and may be too small for the graph.
  std::vector<Tensor> inputs(Random& random) const;

  std::shared_ptr<Graph> graph;
};

}  // namespace sprat::test
