// The leaves of Winograd's algorithm along one axis, at the points 0, ±1, ±2, ±1/2 and infinity.
#pragma once

#include <array>

#include "backends/cpu/simd/winograd.hpp"

namespace sprat::cpu {

// A patch of 8 inputs gives 9 - n outputs of a filter of n taps.
struct SignalLeaves {
  static constexpr int points = 8;
  static constexpr std::array<double, points - 1> finite_points{0, 1, -1, 2, -2, 0.5, -0.5};
  static constexpr int least_taps = 3;
  static constexpr int most_taps = 6;

  // From the channels of 8 pixels to 8 runs, `pitch` apart. Each window holds one of the probes, pixels 2 and 5.
  WinogradLeaves::Magnitudes (*transform_patch)(const float* const* pixels, int64_t channels, float* to, int64_t pitch);
  // By the taps, less 3. From 8 runs of `columns` sums, `pitch` apart, to the first `outputs` of a tile.
  std::array<void (*)(const float* sums, int64_t pitch, int64_t columns, const Finish& finish, int64_t outputs),
             most_taps - least_taps + 1>
      transform_sums;
};

const SignalLeaves& signal_leaves(Isa isa);

}  // namespace sprat::cpu
