// The leaves of Winograd's F(4x4, 3x3), at the points 0, ±2/3, ±3/2 and infinity.
#pragma once

#include "backends/cpu/cpu.hpp"
#include "backends/cpu/simd/finish.hpp"

namespace sprat::cpu {

struct WinogradLeaves {
  static constexpr int tile = 4;          // Outputs along a side.
  static constexpr int patch = tile + 2;  // Inputs along a side.
  static constexpr int points = patch * patch;

  // The largest magnitudes among a patch's channels: over all its pixels, and the least of those of the probes.
  struct Magnitudes {
    float largest;
    float least_probe;
  };

  // From 9 runs of `floats` to 36. `floats` is a whole number of vectors.
  void (*transform_filters)(const float* taps, int64_t floats, float* to);
  // From the channels of 36 pixels to 36 runs, `pitch` apart. A NaN counts as larger than infinity.
  Magnitudes (*transform_patch)(const float* const* pixels, const float* const* four_probes, int64_t channels,
                                float* to, int64_t pitch);
  // From 36 runs of `columns` sums, `pitch` apart, to the first `height` by `width` pixels of a tile.
  void (*transform_sums)(const float* sums, int64_t pitch, int64_t columns, const Finish& finish, int64_t line_pixels,
                         int64_t height, int64_t width);

  // The weights' gradient takes the transposes of the last and of the first.

  // From `count` channels of 16 pixels to 36 runs of `width`, `pitch` apart. Returns the largest magnitude, or NaN.
  float (*transform_tile)(const float* const* pixels, int64_t first_channel, int64_t count, int64_t width, float* to,
                          int64_t pitch);
  // From 36 runs of `columns` sums, `pitch` apart, to a row for each of 9 taps.
  void (*transform_to_taps)(const float* sums, int64_t pitch, int64_t columns, const Finish& finish);
};

const WinogradLeaves& winograd_leaves(Isa isa);

}  // namespace sprat::cpu
