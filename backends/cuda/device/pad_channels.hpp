// The arguments of the kernel that gives an image the channels that a library wants.
#pragma once

#include "backends/cuda/device/walk.hpp"

namespace sprat::cuda {

struct PadChannelsArguments {
  const void* source;
  void* target;  // Dense, with channels last.
  Walk<1, 3> pixels;
  int channels;
  int step;
  Divisor vectors_a_pixel;
  int vectors;
};

}  // namespace sprat::cuda
