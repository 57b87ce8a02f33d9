// The arguments of the kernel for pools.
#pragma once

#include "backends/cuda/device/slide.hpp"
#include "backends/cuda/device/walk.hpp"

namespace sprat::cuda {

struct PoolArguments {
  static constexpr int axes = 3;  // Fewer spatial axes are the last of these.

  void* target;
  const void* source;
  Slide slides[axes];
  Walk<2 + axes> walk;  // Over vectors of the target, the source at position 0, and the position on each axis.
};

}  // namespace sprat::cuda
