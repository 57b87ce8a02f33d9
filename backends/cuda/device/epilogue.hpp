// The arguments of the kernel that runs an epilogue on sums that are already in memory.
#pragma once

#include "backends/cuda/device/arguments.hpp"

namespace sprat::cuda {

struct FinishingArguments {
  MatrixOperand sums;
  Divisor vectors_a_row;
  int vectors;
  EpilogueArguments epilogue;
};

}  // namespace sprat::cuda
