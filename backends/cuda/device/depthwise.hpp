// The arguments of the kernels for convolution with one filter for each channel.
#pragma once

#include "backends/cuda/device/slide.hpp"

namespace sprat::cuda {

struct DepthwiseArguments {
  const void* source;
  const void* filters;  // [taps, channels]
  int channels;
  int image_pitch;
  Slide down;
  Slide across;
  int height;  // Of the output.
  int width;
  // Threads count through vectors of channels first, then tiles across, tiles down and images.
  int threads;
  Divisor vectors;
  Divisor tiles_across;
  Divisor tiles_down;
  EpilogueArguments epilogue;
};

}  // namespace sprat::cuda
