// What a leaf does with its sums while they are still in registers.
#pragma once

#include <array>
#include <cstdint>

namespace sprat::cpu {

// target[row][column] = clamp(sum * scales[][column] + bias[column] + addend[row][column]).
// Those that are null are left out. The addend may be the target itself.
struct Finish {
  float* target = nullptr;
  int64_t pitch = 0;
  std::array<const float*, 2> scales{};  // The packed weights' own, and the epilogue's.
  const float* bias = nullptr;
  const float* addend = nullptr;
  int64_t addend_pitch = 0;
  bool has_low = false;
  bool has_high = false;
  float low = 0;
  float high = 0;

  Finish at(int64_t row, int64_t column) const {
    Finish moved = *this;
    moved.target += row * pitch + column;
    for (const float*& scale : moved.scales) {
      if (scale != nullptr) scale += column;
    }
    if (bias != nullptr) moved.bias += column;
    if (addend != nullptr) moved.addend += row * addend_pitch + column;
    return moved;
  }
};

}  // namespace sprat::cpu
