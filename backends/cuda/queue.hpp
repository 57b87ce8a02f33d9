// One caller's stream and arena on the GPU.
#pragma once

#include "backends/cuda/gpu.hpp"
#include "backends/options.hpp"
#include "backends/queue.hpp"

namespace sprat::cuda {

// The arguments must outlive it.
std::unique_ptr<Queue> make_queue(Gpu& gpu, const Options& options, Executor& executor);

}  // namespace sprat::cuda
