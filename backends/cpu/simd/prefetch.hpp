// Leaves that stream through large tensors fetch them a little at a time, so that memory is busy while they compute.
#pragma once

#include <cstdint>

namespace sprat::cpu {

// The same run of two arrays. They may end anywhere, since a prefetch never faults.
__attribute__((always_inline)) inline void prefetch_both(const float* one, const float* other, int64_t count) {
  constexpr int64_t floats_in_a_line = 16;
  for (int64_t i = 0; i < count; i += floats_in_a_line) {
    __builtin_prefetch(one + i, 0, 2);
    __builtin_prefetch(other + i, 0, 2);
  }
}

}  // namespace sprat::cpu
