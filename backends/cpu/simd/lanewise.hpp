// The leaves that run along contiguous lanes of floats: norms, softmax, reductions, pools and interpolation.
#pragma once

#include <array>

#include "backends/cpu/cpu.hpp"

namespace sprat::cpu {

enum class Fold : uint8_t { sum, max, min };

// Rows of equal length, each with a target row, which may be itself.
struct Lanes {
  const float* from;
  int64_t from_pitch;
  float* to;
  int64_t to_pitch;
  int64_t rows;
  int64_t length;
};

struct LanewiseLeaves {
  void (*normalize)(const Lanes&, float epsilon, bool centred);
  void (*softmax)(const Lanes&);
  // Of each column. Its sums are single chains, so there should be few rows.
  void (*softmax_down)(const Lanes&);

  // By Fold. Each row gives one float, times `scale`.
  std::array<void (*)(const Lanes&, float scale), 3> fold_each;
  // By Fold. Folds `count` rows into one, element by element, times `scale`.
  std::array<void (*)(const float* const* rows, int64_t count, int64_t length, float scale, float* to), 3>
      fold_together;
  // The first position of `value`, which the row holds. It may be NaN.
  int64_t (*find)(const float* row, int64_t length, float value);
  // The weighted sum of `count` rows.
  void (*blend)(const float* const* rows, const float* weights, int64_t count, int64_t length, float* to);
};

const LanewiseLeaves& lanewise_leaves(Isa isa);

}  // namespace sprat::cpu
