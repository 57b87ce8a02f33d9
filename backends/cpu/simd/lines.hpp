// The leaves that resize and pool along a line, for images whose channels are too few or too far apart for a vector.
#pragma once

#include "backends/cpu/cpu.hpp"

namespace sprat::cpu {

// Each output is a weighted sum of `taps` floats of the line. The tables are [vectors of outputs, taps, lanes].
struct LineBlend {
  const int32_t* starts;   // Without lanes.
  const int32_t* sources;  // From their start.
  const float* weights;    // Null if the one tap is taken as it is.
  int64_t taps;
  int64_t count;
  // The sources of one tap lie in 1 or 2 whole vectors from their start, or with 0, anywhere.
  int vectors_read;
};

// Windows over a line that holds its pads, and `LineLeaves::lanes` strides more.
struct LineWindows {
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t count;
  const float* scales;  // Of each sum. Null asks for maxima.
};

struct LineLeaves {
  void (*blend)(const LineBlend&, const float* line, float* to);
  void (*pool)(const LineWindows&, const float* line, float* to);
  int64_t lanes;
};

const LineLeaves& line_leaves(Isa isa);

}  // namespace sprat::cpu
