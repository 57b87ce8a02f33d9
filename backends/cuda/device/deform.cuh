// A thread samples one tap of one output of DeformConv, for N adjacent channels.
#pragma once

#include "backends/cuda/device/deform.hpp"
#include "backends/cuda/device/walk.cuh"

namespace sprat::cuda {

// Calls `visit(offset, weight)` for the pixels of the input on either side of a position.
template <class Visit>
SPRAT_DEVICE void for_each_neighbour(const Slide& slide, int padded_position, float offset, Visit visit) {
  const float position = static_cast<float>(padded_position - slide.pad_before) + offset;
  if (!(position >= -1 && position < static_cast<float>(slide.size))) return;
  const float below = floorf(position);
  SPRAT_UNROLL for (int side = 0; side < 2; ++side) {
    const int pixel = static_cast<int>(below) + side;
    const float weight = side == 0 ? 1 - (position - below) : position - below;
    if (pixel >= 0 && pixel < slide.size) visit(pixel * slide.pitch, weight);
  }
}

// `Mask` is void if there is none.
template <class Source, class Offset, class Mask, class Target, int N>
SPRAT_DEVICE void sample_taps(const DeformArguments& arguments) {
  if (thread_number() >= arguments.walk.passes) return;
  const auto at = offsets_at(arguments.walk, thread_number());
  const Offset* offsets = static_cast<const Offset*>(arguments.offsets) + at.of[2];
  const float down = load(offsets);
  const float across = load(offsets + arguments.offset_pitch);
  float mask = 1;
  if constexpr (!is_same<Mask, void>) mask = load(static_cast<const Mask*>(arguments.mask) + at.of[3]);
  Pack<float, N> sums{};
  for_each_neighbour(arguments.down, at.of[4], down, [&](int row, float row_weight) {
    for_each_neighbour(arguments.across, at.of[5], across, [&](int column, float column_weight) {
      const auto found = read_vector<Source, N>(arguments.source, at.of[1] + row + column);
      SPRAT_UNROLL for (int i = 0; i < N; ++i) sums.values[i] += mask * row_weight * column_weight * widen(found[i]);
    });
  });
  write_vector<Target>(arguments.target, at.of[0], sums.values);
}

}  // namespace sprat::cuda
