// The arguments of the attention kernels.
#pragma once

#include "backends/cuda/device/walk.hpp"

namespace sprat::cuda {

struct HeadOperand {
  const void* data;
  int pitch;
  int step;
};

struct AttentionArguments {
  HeadOperand q, k, v, mask;
  void* output;
  int output_pitch;
  Walk<5> heads;  // Of q, k, v, the output and the mask.
  int queries;
  int keys;
  int depth;
  int value_depth;
  Divisor query_tiles;
  Divisor value_tiles;
  float scale;
  bool zero_if_undefined;  // What a query gives whose weights have no finite, positive total.
};

}  // namespace sprat::cuda
