// The arguments of the kernels for pools over cells, which are sliding windows or the cuts of a fractional pool.
#pragma once

#include "backends/cuda/device/slide.hpp"
#include "backends/cuda/device/walk.hpp"

namespace sprat::cuda {

struct CellAxis {
  Slide slide;  // Of cuts, only the size and the pitch count.
  Divisor stride;
  int cells;
  int cell_pitch;        // In the notes.
  const void* sequence;  // Of cuts.
};

// A gradient takes two launches. The first makes notes on each cell, and the second gathers them for each pixel.
struct CellArguments {
  static constexpr int axes = 3;  // Fewer spatial axes are the last of these.

  void* target;
  const void* input;
  const void* pooled;  // dY.
  void* shares;        // What a cell passes on, before any factor that depends on the pixel.
  void* marks;         // The number of its first maximum, or its largest magnitude.
  CellAxis along[axes];
  int overlap;    // Of cuts: 0 or 1.
  float divisor;  // Of a mean. With 0, the number of taps.
  float p;
  FaultReport fault;
  // Over cells: the target or the notes, dY, the input at position 0, and the position on each axis.
  // Over pixels: the target, the input, the notes at position 0, and the position on each axis.
  Walk<3 + axes> walk;
};

}  // namespace sprat::cuda
