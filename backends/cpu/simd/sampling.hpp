// The leaf of GridSample, which works out the taps of a vector of points at a time.
#pragma once

#include "backends/cpu/cpu.hpp"
#include "ops/sampling/grid.hpp"

namespace sprat::cpu {

// Some points of one image, whose offsets fit an int32. Pitches count floats.
struct Sampling {
  static constexpr int most_axes = 3;
  static constexpr int64_t longest_axis = 1 << 22;  // So that floats count its elements exactly, and mirrored too.

  struct Axis {
    int32_t size;
    int32_t pitch;
  };

  GridSample op;
  int rank;
  std::array<Axis, most_axes> axes;
  int64_t channels;
  // Either the input and the output are channels last, or the output is made of planes.
  bool is_channels_last;
  int64_t channel_pitch;
  int64_t output_pitch;  // Of its pixels, or of its planes.
};

using SamplingLeaf = void (*)(const Sampling&, const float* image, const float* points, int64_t count, float* to);

SamplingLeaf sampling_leaf(Isa isa);

}  // namespace sprat::cpu
