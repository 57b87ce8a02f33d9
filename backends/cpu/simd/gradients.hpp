// The leaves of a convolution's gradients.
#pragma once

#include <span>

#include "backends/cpu/cpu.hpp"

namespace sprat::cpu {

// Evenly spaced elements of a plane that lie side by side in a row.
struct PlaneRun {
  int64_t in_plane;
  int64_t in_row;
  int64_t count;
};

struct GradientLeaves {
  static constexpr int64_t most_lanes = 16;
  // `filter` and `correlate` go this far past the ends of their rows.
  static constexpr int64_t slack = 8 * most_lanes;
  static constexpr int64_t shifts_at_once = 9;

  struct Term {
    int64_t shift;
    int64_t weight;
  };

  struct Factors {
    const float* a;
    const float* b;
  };

  // The elements of a run are `step` apart in the plane.
  using Move = void (*)(const float* from, std::span<const PlaneRun> runs, int64_t step, float* to);
  Move gather;  // It may write up to `most_lanes` zeros after each run.
  Move scatter;
  Move scatter_add;
  // to[i] is the sum over the terms of weights[weight] * from[i + shift].
  void (*filter)(const float* from, std::span<const Term> terms, const float* weights, int64_t count, float* to);
  // For each of a multiple of `shifts_at_once` shifts, spreads the sum of a[i] * b[i + shift] over `most_lanes` totals.
  void (*correlate)(const float* a, const float* b, std::span<const int64_t> shifts, int64_t count, float* totals);
  // to[i] is the sum over the terms of a[i] * b[i], plus earlier[i] unless that is null.
  void (*sum_products)(std::span<const Factors> terms, int64_t count, const float* earlier, float* to);
};

const GradientLeaves& gradient_leaves(Isa isa);

}  // namespace sprat::cpu
