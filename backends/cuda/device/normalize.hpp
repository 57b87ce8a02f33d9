// The arguments of the kernels that rescale each lane by its own statistics.
#pragma once

#include "backends/cuda/device/walk.hpp"

namespace sprat::cuda {

struct LaneArguments {
  const void* source;
  int length;
  int step;      // Between the elements of a lane.
  Walk<2> walk;  // Over the lanes of the source and, for softmax, of the target.
};

struct NormalizeArguments {
  float epsilon;
  LaneArguments lanes;
  EpilogueArguments epilogue;
};

struct SoftmaxArguments {
  void* target;
  int target_step;
  LaneArguments lanes;
};

}  // namespace sprat::cuda
