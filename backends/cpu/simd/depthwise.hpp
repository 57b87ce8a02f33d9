// The leaves of depthwise convolution: one row of output pixels, channels last.
#pragma once

#include "backends/cpu/cpu.hpp"
#include "backends/cpu/simd/finish.hpp"

namespace sprat::cpu {

// How a window moves along a row.
struct RowWindow {
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t pad;
};

struct DepthwiseRow {
  const float* input;  // The first input row that the window covers.
  int64_t row_pitch;   // To the next one that it covers.
  int64_t pixel_pitch;
  int64_t rows;
  int64_t input_width;
  RowWindow window;
  const float* weights;   // [channels / lanes][kernel rows][taps][lanes], from the first row covered.
  int64_t weights_pitch;  // From one vector of channels to the next.
  int64_t width;
  int64_t channels;
  Finish finish;
};

using DepthwiseLeaf = void (*)(const DepthwiseRow&);

DepthwiseLeaf depthwise_leaf(Isa isa, const RowWindow& window, int64_t width);

}  // namespace sprat::cpu
