// The arguments of the kernel for Gather and GatherND.
#pragma once

#include "backends/cuda/device/walk.hpp"

namespace sprat::cuda {

struct GatherArguments {
  struct Axis {
    int size;
    int stride;
  };

  void* target;
  const void* data;
  const void* indices;
  FaultReport fault;
  int entry_step;         // Between the entries of one index.
  Axis axes[most_loops];  // Of the data, for each entry.
  Walk<3> walk;           // Over vectors of the target, the data at index 0, and the indices.
};

}  // namespace sprat::cuda
