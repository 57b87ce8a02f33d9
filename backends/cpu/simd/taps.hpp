// The leaves of windows that are no plain convolution: deformed taps, dilation, and Col2Im.
#pragma once

#include "backends/cpu/cpu.hpp"

namespace sprat::cpu {

// One tap of a deformable convolution, for a run of outputs along a line. The image is channels last.
struct DeformedTap {
  const float* image;
  int32_t height;
  int32_t width;
  int64_t pixel_pitch;
  const float* zeros;  // Stands for the pixels beyond the image.
  int64_t channels;

  // Where the first output would read with no offset, and how much further across each next one.
  float y;
  float x;
  float stride;
  // One for each output. The mask may be null.
  const float* offsets_down;
  const float* offsets_across;
  const float* mask;
  int64_t outputs;

  float* target;
  int64_t target_pitch;
};

// target[row * target_pitch + column * step] += source[row * source_pitch + column]
struct SpreadRows {
  const float* source;
  int64_t source_pitch;
  float* target;
  int64_t target_pitch;
  int64_t step;
  int64_t rows;
  int64_t columns;
};

struct TapLeaves {
  // target[i] is the largest sources[tap][i] + weights[tap][i] that is not NaN.
  using Dilate = void (*)(const float* const* sources, const float* const* weights, int64_t taps, int64_t size,
                          float* target);

  void (*sample)(const DeformedTap&);
  void (*add_spread)(const SpreadRows&);
  Dilate dilate_channels;
  Dilate dilate_line;  // Each tap has a single weight.
};

const TapLeaves& tap_leaves(Isa isa);

}  // namespace sprat::cpu
