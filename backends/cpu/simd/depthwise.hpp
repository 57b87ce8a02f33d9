// The leaves of depthwise convolution: a line or two of output pixels, channels last.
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

  // For two lines, all of the above is the upper one's, but counts only the input rows that both cover.
  int64_t line_pixels = 0;     // From the upper one to the lower one, in the target.
  bool has_row_above = false;  // The upper one covers it.
  bool has_row_below = false;  // The lower one covers it.
};

// Both give the same bits.
struct DepthwiseLeaves {
  void (*one_line)(const DepthwiseRow&);
  // For windows that are one input row apart. Null if the registers cannot hold the sums, or the window does not suit.
  void (*two_lines)(const DepthwiseRow&) = nullptr;
};

DepthwiseLeaves depthwise_leaves(Isa isa, const RowWindow& window, int64_t width);

}  // namespace sprat::cpu
