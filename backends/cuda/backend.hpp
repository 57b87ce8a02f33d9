// An NVIDIA GPU as a backend.
#pragma once

#include "backends/backend.hpp"
#include "backends/cuda/gpu.hpp"
#include "backends/options.hpp"

namespace sprat::cuda {

// The arguments must outlive it. The executor arranges weights and compiles kernels.
std::unique_ptr<Backend> make_backend(Gpu& gpu, const Options& options, Executor& executor);

// What `Options::disabled` can name: kernels, ways within them, and "graphs".
Names names_to_disable();
// What `Options::enabled` can name: features that are off by default.
Names names_to_enable();

}  // namespace sprat::cuda
