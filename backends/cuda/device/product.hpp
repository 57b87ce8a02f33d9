// The arguments of the kernels that multiply matrices. A convolution is a product whose left rows are windows.
#pragma once

#include "backends/cuda/device/walk.hpp"

namespace sprat::cuda {

// A row of either factor is a run of channels for each tap.
struct Factor {
  const void* data;
  int pitch;      // From row to row or, with windows, from image to image.
  int tap_pitch;  // Without windows.
  int step;       // From channel to channel.
  int channels;   // Any further ones in a run count as zeros.
};

struct WindowAxis {
  Divisor positions;  // Of the output.
  Divisor taps;
  Divisor stride;
  int dilation;
  int pad;
  int size;  // Of the input, as is the pitch.
  int pitch;
};

struct ProductArguments {
  static constexpr int max_window_axes = 3;

  Factor left;
  Factor right;                        // Its rows are the product's columns.
  WindowAxis window[max_window_axes];  // The innermost comes first.
  Walk<4> batches;                     // Of the two factors, and of the output's rows and columns.
  int rows;
  int columns;
  int depth;    // The taps times the run.
  Divisor run;  // The channels, rounded up to as many as the kernel loads at once.
  Divisor row_tiles;
  Divisor column_tiles;
  // Row r of a batch is row `r / line * line_rows + r % line * row_step` of the output.
  Divisor line;
  int line_rows;
  int row_step;
  EpilogueArguments epilogue;
};

}  // namespace sprat::cuda
