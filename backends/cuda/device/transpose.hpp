// The arguments of the kernel that copies matrices whose columns are contiguous to ones whose rows are.
#pragma once

#include "backends/cuda/device/walk.hpp"

namespace sprat::cuda {

struct TransposeArguments {
  static constexpr int tile = 32;
  static constexpr int tile_pitch = tile + 1;  // So that a column lies in all banks of shared memory.
  static constexpr int threads = 128;

  void* target;
  const void* source;
  int rows;
  int columns;
  int target_pitch;  // Between rows.
  int source_pitch;  // Between columns.
  Divisor tiles_down;
  Divisor tiles_across;
  Walk<2> matrices;  // Of the target and the source.
};

}  // namespace sprat::cuda
