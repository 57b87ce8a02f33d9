// Cutting the depth of a product into stretches whose weights stay in a cache.
#pragma once

#include "backends/cpu/simd/gemm.hpp"
#include "backends/executor.hpp"

namespace sprat::cpu {

// Calls `body(part of left, position in the whole depth)` on stretches of at most `most` of the depth.
// A stretch is part of one segment, or several whole ones.
template <class Body>
void for_stretches(const RowTable& left, int64_t most, Body body) {
  if (left.depth <= most) {
    const int64_t parts = divide_up(left.segments, most / std::max<int64_t>(left.depth, 1));
    for (int64_t part = 0; part < parts; ++part) {
      const Interval segments = share_of(left.segments, part, parts);
      body(RowTable{left.starts + segments.begin * left.rows, left.rows, segments.size(), left.depth, left.skip},
           segments.begin * left.depth);
    }
    return;
  }
  const int64_t parts = divide_up(left.depth, most);
  for (int64_t segment = 0; segment < left.segments; ++segment) {
    for (int64_t part = 0; part < parts; ++part) {
      const Interval stretch = share_of(left.depth, part, parts, 8);
      body(RowTable{left.starts + segment * left.rows, left.rows, 1, stretch.size(), left.skip + stretch.begin},
           segment * left.depth + stretch.begin);
    }
  }
}

}  // namespace sprat::cpu
