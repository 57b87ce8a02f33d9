// The arguments of the kernel for reductions.
#pragma once

#include "backends/cuda/device/walk.hpp"

namespace sprat::cuda {

struct ReduceArguments {
  static constexpr int depth = 8;  // The loads that a thread has under way.

  void* target;
  const void* source;
  // Both are powers of two. `width` adjacent threads take adjacent lanes, and `team` such groups share those lanes.
  Divisor width;
  Divisor team;
  // Each row of the grid folds this many passes of every lane, into a part of the target of its own.
  int share;
  int part_pitch;
  int divisor;
  Walk<2> lanes;  // Of the target and the source.
  Walk<1> lane;   // Of the source.
};

}  // namespace sprat::cuda
