// The CPU's kernels. Each looks at a problem, and offers a step or says why not.
#pragma once

#include <utility>

#include "backends/backend.hpp"
#include "backends/cpu/cpu.hpp"
#include "backends/cpu/weights.hpp"
#include "ops/core/registered.hpp"

namespace sprat::cpu {

// All of it outlives the steps.
struct Device {
  Cpu cpu;
  Executor& executor;
  Weights weights;
  Element precision = Element::f32;  // To which the operands of products may be rounded.
};

// Each file in kernels/ registers its own. What all decline runs on the operator's reference.
struct Kernel {
  std::string_view name;  // Which `explain` shows, and which disables it.
  Offer (*offer)(const Problem& problem, Device& device);
  Preference preference = Preference::usual;

  auto order() const { return std::pair(preference, name); }
};

// Those to which other kernels hand problems.
Offer conv_kernel(const Problem& problem, Device& device);
Offer matmul_kernel(const Problem& problem, Device& device);
Offer normalize_kernel(const Problem& problem, Device& device);
Offer pool_kernel(const Problem& problem, Device& device);

Step reference_step(const Op& op);

}  // namespace sprat::cpu
