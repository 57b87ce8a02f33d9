// The leaf of depthwise convolution on a plane of a blocked image, whose lines are flat runs of floats.
#pragma once

#include <span>

#include "backends/cpu/cpu.hpp"

namespace sprat::cpu {

// target[line][i] is the sum over the taps of weights[tap][i % period] * input[line][taps[tap] + i].
struct PlaneWindows {
  const float* input;  // A whole vector may be read past the end of a run.
  int64_t input_pitch;
  std::span<const int64_t> taps;
  const float* weights;
  int64_t period;  // A multiple of a vector's length.
  float* target;
  int64_t lines;
  int64_t length;
};

using PlaneLeaf = void (*)(const PlaneWindows&);

PlaneLeaf plane_leaf(Isa isa);

}  // namespace sprat::cpu
