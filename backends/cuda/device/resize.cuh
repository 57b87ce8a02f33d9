// A thread resamples N adjacent elements along all axes at once, by a table of taps.
#pragma once

#include "backends/cuda/device/resize.hpp"
#include "backends/cuda/device/walk.cuh"

namespace sprat::cuda {

// Along `Axis` and those after it. Each has a `Width`, which is 0 if only the arguments know it. One tap only picks.
template <class Source, int N, int Axis, int Width, int... Later>
SPRAT_DEVICE Pack<Wide<Source>, N> resample(const ResizeArguments& arguments, const int* first_taps, int offset,
                                            bool& outside) {
  const ResizeArguments::Axis axis = arguments.axes[Axis];
  const WeightedTap* taps = static_cast<const WeightedTap*>(arguments.taps) + (axis.first_tap + first_taps[Axis]);
  Pack<Wide<Source>, N> sums{};
  SPRAT_UNROLL for (int number = 0; number < (Width > 0 ? Width : axis.width); ++number) {
    const WeightedTap tap = read_global(taps + number);
    outside = outside || tap.source == WeightedTap::outside;
    const int place = offset + (tap.source == WeightedTap::outside ? 0 : tap.source) * axis.pitch;
    Pack<Wide<Source>, N> term;
    if constexpr (sizeof...(Later) > 0) {
      term = resample<Source, N, Axis + 1, Later...>(arguments, first_taps, place, outside);
    } else {
      const Loaded<Source, N> found = read_vector<Source, N>(arguments.source, place);
      SPRAT_UNROLL for (int i = 0; i < N; ++i) term.values[i] = widen(found[i]);
    }
    if constexpr (Width == 1) {
      sums = term;
    } else {
      SPRAT_UNROLL for (int i = 0; i < N; ++i) sums.values[i] += tap.weight * term.values[i];
    }
  }
  return sums;
}

template <class Source, class Target, int N, int... Widths>
SPRAT_DEVICE void resize(const ResizeArguments& arguments) {
  if (thread_number() >= arguments.walk.passes) return;
  const auto at = offsets_at(arguments.walk, thread_number());
  bool outside = false;
  auto results = resample<Source, N, 0, Widths...>(arguments, &at.of[2], at.of[1], outside);
  if (outside) results = repeated<N>(widen(convert<Target>(arguments.extrapolation)));
  write_vector<Target>(arguments.target, at.of[0], results.values);
}

}  // namespace sprat::cuda
