// A sliding window along one axis of its input.
#pragma once

#include "backends/cuda/device/arguments.hpp"

namespace sprat::cuda {

struct Slide {
  int size;   // Of the input.
  int pitch;  // From one input position to the next.
  int taps;
  int stride;
  Divisor dilation;
  int pad_before;
  int pad_after;
};

}  // namespace sprat::cuda
