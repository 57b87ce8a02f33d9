// The arguments of the kernel for Dilation2D.
#pragma once

#include "backends/cuda/device/slide.hpp"
#include "backends/cuda/device/walk.hpp"

namespace sprat::cuda {

struct DilationArguments {
  void* target;
  const void* source;
  const void* weights;
  Slide down;
  Slide across;
  int weight_pitches[2];  // Down and across.
  float lowest;
  Walk<5> walk;  // Over vectors of the target, the source at position 0, the weights, and the position on each axis.
};

}  // namespace sprat::cuda
