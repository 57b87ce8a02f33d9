// The arguments of the kernel that maps a formula over views.
#pragma once

#include "backends/cuda/device/walk.hpp"

namespace sprat::cuda {

template <int Loops>
struct ElementwiseArguments {
  static constexpr int max_inputs = 8;

  void* target;
  const void* inputs[max_inputs];
  FaultReport fault;
  int steps[max_inputs];             // Between the elements of one vector.
  Walk<1 + max_inputs, Loops> walk;  // Over vectors of the target, and then of each input.
};

}  // namespace sprat::cuda
