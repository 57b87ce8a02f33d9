// The arguments of the kernel that samples the taps of DeformConv.
#pragma once

#include "backends/cuda/device/slide.hpp"
#include "backends/cuda/device/walk.hpp"

namespace sprat::cuda {

struct DeformArguments {
  void* target;
  const void* source;
  const void* offsets;
  const void* mask;
  Slide down;
  Slide across;
  int offset_pitch;  // From an offset down to its offset across.
  // Over vectors of the target, the source at position 0, the offset down, the mask, and on each axis the tap's
  // position in the padded input.
  Walk<6> walk;
};

}  // namespace sprat::cuda
