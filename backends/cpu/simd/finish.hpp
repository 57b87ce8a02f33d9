// What a leaf does with its sums while they are still in registers.
#pragma once

#include <array>
#include <cstdint>

namespace sprat::cpu {

// target[row][column] = clamp(sum * scales[][column] + addend[row][column] + bias[column]).
// Those that are null are left out. The addend may be the target itself.
struct Finish {
  float* target = nullptr;
  int64_t pitch = 0;
  std::array<const float*, 2> scales{};  // The packed weights' own, and the epilogue's.
  const float* bias = nullptr;
  const float* addend = nullptr;
  int64_t addend_pitch = 0;
  bool has_low = false;
  bool has_high = false;  // Only with `has_low`.
  float low = 0;
  float high = 0;

  void move(int64_t rows, int64_t columns) {
    target += rows * pitch + columns;
    for (const float*& scale : scales) {
      if (scale != nullptr) scale += columns;
    }
    if (bias != nullptr) bias += columns;
    if (addend != nullptr) addend += rows * addend_pitch + columns;
  }

  Finish at(int64_t row, int64_t column) const {
    Finish moved = *this;
    moved.move(row, column);
    return moved;
  }
};

}  // namespace sprat::cpu
