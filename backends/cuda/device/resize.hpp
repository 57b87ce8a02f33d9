// The arguments of the kernel for Resize.
#pragma once

#include "backends/cuda/device/walk.hpp"

namespace sprat::cuda {

struct alignas(8) WeightedTap {
  static constexpr int outside = -1;

  int source;  // A position on the input's axis, or `outside`.
  float weight;
};

struct ResizeArguments {
  static constexpr int max_axes = 6;

  struct Axis {
    int first_tap;
    int width;  // The taps of one output.
    int pitch;  // From one input position to the next.
  };

  void* target;
  const void* source;
  const void* taps;
  float extrapolation;
  Axis axes[max_axes];
  // Over vectors of the target, the source at position 0, and the taps of each axis that is resampled.
  Walk<2 + max_axes> walk;
};

}  // namespace sprat::cuda
