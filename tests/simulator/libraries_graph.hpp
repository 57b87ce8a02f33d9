// Stands in for executing a cuDNN graph. It sees only what cuDNN sees: the graph's JSON and the pointers.
#pragma once

#include "tests/simulator/libraries_computation.hpp"

namespace sprat::cuda::module {

std::unique_ptr<Computation> interpret_graph(const std::string& json);

}  // namespace sprat::cuda::module
