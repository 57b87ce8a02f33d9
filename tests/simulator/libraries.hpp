// The simulated device's library calls. They are planned with the real cuDNN for a described H100, and computed on the
// CPU from the libraries' own descriptors, so that a wrong descriptor gives wrong values.
#pragma once

#include <memory>

#include "backends/cuda/module/table.hpp"
#include "backends/cuda/module/versions.hpp"

namespace sprat::cuda::module {

// Any number of threads may make plans, and may use one.
struct Plan {
  // Throws a refusal where the real device would.
  explicit Plan(const Operation& operation);
  ~Plan();

  const PlanFacts& facts() const;

  // Computes the result at once, and leaves NaN in the workspace. Throws a fault if a pointer is missing or misaligned,
  // or if the call would touch memory outside its ranges.
  void execute(const Call& call) const;

 private:
  std::unique_ptr<const struct Computation> computation_;
};

}  // namespace sprat::cuda::module
