// The passes, in the order in which they run.
#include "graph/optimize.hpp"

namespace sprat {

void optimize(Graph& graph) { graph.remove_unused(); }

}  // namespace sprat
