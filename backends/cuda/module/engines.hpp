// Which of cuDNN's engines runs an operation.
#pragma once

#include <functional>

#include "backends/cuda/module/cudnn_graph.hpp"

namespace sprat::cuda::module {

// Builds the engine that the operation asks for or, if cuDNN then refuses it, the next that qualifies. `build` stands
// for `graph.build`.
PlanFacts choose_engine(const Operation& operation, CudnnGraph& graph,
                        const std::function<uint64_t(const Engine&)>& build);

}  // namespace sprat::cuda::module
