// The GPU's kernels. Each looks at a problem, and offers a step or says why not.
#pragma once

#include <array>

#include "backends/backend.hpp"
#include "backends/cuda/command.hpp"
#include "backends/cuda/weights.hpp"
#include "backends/options.hpp"
#include "ops/core/registered.hpp"

namespace sprat::cuda {

// All of it outlives the steps.
struct Device {
  const Options& options;
  Gpu& gpu;
  Weights weights;

  // Takes one of `way_names`.
  bool allows(std::string_view way) const { return !options.disabled.contains(way); }
};

// The ways within kernels that can be disabled.
inline constexpr std::array<std::string_view, 4> way_names{
    "library-epilogues",  // A bias, residual or activation inside a library call.
    "cudnn",
    "cublas",
    "tensor-cores",  // Our own kernels that use them.
};

// Each file in kernels/ registers its own. What all decline runs on the CPU.
struct Kernel {
  std::string_view name;  // Which `explain` shows, and which disables it.
  Offer (*offer)(const Problem& problem, Device& device);
  Preference preference = Preference::usual;

  auto order() const { return std::pair(preference, name); }
};

// Other kernels hand problems to it.
Offer pool_kernel(const Problem& problem, Device& device);

// For elements of any type. It converts between floats.
Task copy_task(const View& from, const View& to);

}  // namespace sprat::cuda
