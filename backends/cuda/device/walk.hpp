// A nest of loops over several strided views, whose passes the threads of a kernel share out.
#pragma once

#include "backends/cuda/device/arguments.hpp"

namespace sprat::cuda {

constexpr int most_loops = 8;

template <int Views, int Capacity = most_loops>
struct Walk {
  struct Loop {
    Divisor count;
    int strides[Views];
  };

  int passes;
  int inner_loops;
  int outer_strides[Views];  // The outermost loop needs no division.
  Loop loops[Capacity - 1];  // The others, from the innermost out.
};

}  // namespace sprat::cuda
