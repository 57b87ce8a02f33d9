// The leaf of MaxPoolGrad on planes. Neighbouring windows find their winners in the lanes of a vector, and then add
// to them one by one.
#pragma once

#include <span>

#include "backends/cpu/cpu.hpp"

namespace sprat::cpu {

// No vector has more lanes.
constexpr int32_t most_winner_lanes = 16;

// Some rows of windows in one plane. Each window has a tap inside it.
struct WinnerRows {
  // Along a row.
  int32_t width;
  int32_t windows;
  int32_t taps;
  int32_t stride;  // 1 or 2.
  int32_t dilation;
  int32_t pad;

  const int32_t* lines;                 // Where each starts in the plane.
  std::span<const int32_t> row_bounds;  // Row i covers `lines[row_bounds[i]]` up to `lines[row_bounds[i + 1]]`.
  const float* input;                   // Pads and whole vectors are read, even beyond the plane.
  const float* pooled;
  float* gradient;
  std::span<float> uncleared;  // What these rows are the first to reach.
  int32_t* winners;            // Room for each window, and for a vector more.
  // From this offset on, `fetched` floats for each window are prefetched.
  int64_t ahead;
  int64_t fetched;
};

using WinnerLeaf = void (*)(const WinnerRows& rows);

// If each pixel lies in exactly one window, `partition_lines` is how many lines a window covers. Else it is 0.
WinnerLeaf winner_leaf(Isa isa, int64_t taps, int64_t stride, int64_t partition_lines);

}  // namespace sprat::cpu
