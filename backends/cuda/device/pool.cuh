// A thread pools one window for N adjacent channels.
#pragma once

#include "backends/cuda/device/pool.hpp"
#include "backends/cuda/device/slide.cuh"
#include "backends/cuda/device/walk.cuh"

namespace sprat::cuda {

enum class Pooling { max, average, average_with_pads };

// What an average divides by.
template <Pooling Kind>
SPRAT_DEVICE float counted_taps(const PoolArguments& arguments, const int* position) {
  float count = 1;
  SPRAT_UNROLL for (int axis = 0; axis < PoolArguments::axes; ++axis) {
    const Slide& slide = arguments.slides[axis];
    const int at = position[axis];
    count *= static_cast<float>(Kind == Pooling::average ? taps_below(slide, at, slide.size) - taps_below(slide, at, 0)
                                                         : taps_below(slide, at, slide.size + slide.pad_after));
  }
  return fmaxf(count, 1);
}

// The last three are the window's taps, as `for_each_tap` takes them.
template <class Source, class Target, int N, Pooling Kind, int Deep, int Down, int Across>
SPRAT_DEVICE void pool(const PoolArguments& arguments) {
  if (thread_number() >= arguments.walk.passes) return;
  const auto at = offsets_at(arguments.walk, thread_number());
  const int* position = &at.of[2];
  const float nothing = Kind == Pooling::max ? -infinity() : 0;
  const auto padding = Loaded<Source, N>::all(convert<Source>(nothing));
  Pack<float, N> results = repeated<N>(nothing);

  const auto take = [&](bool inside, int offset) {
    const auto found = inside ? read_vector<Source, N>(arguments.source, at.of[1] + offset) : padding;
    SPRAT_UNROLL for (int i = 0; i < N; ++i) {
      const float x = widen(found[i]);
      results.values[i] = Kind == Pooling::max ? function::max(results.values[i], x) : results.values[i] + x;
    }
  };
  for_each_tap<Deep>(arguments.slides[0], position[0], [&](const Tap& z) {
    for_each_tap<Down>(arguments.slides[1], position[1], [&](const Tap& y) {
      for_each_tap<Across>(arguments.slides[2], position[2], [&](const Tap& x) {
        take(z.inside && y.inside && x.inside, z.offset + y.offset + x.offset);
      });
    });
  });
  if constexpr (Kind != Pooling::max) {
    const float share = 1 / counted_taps<Kind>(arguments, position);
    SPRAT_UNROLL for (int i = 0; i < N; ++i) results.values[i] *= share;
  }
  write_vector<Target>(arguments.target, at.of[0], results.values);
}

}  // namespace sprat::cuda
