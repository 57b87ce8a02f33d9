// A thread dilates one window for N adjacent channels.
#pragma once

#include "backends/cuda/device/dilation.hpp"
#include "backends/cuda/device/slide.cuh"
#include "backends/cuda/device/walk.cuh"

namespace sprat::cuda {

// The last two are the window's taps, as `for_each_tap` takes them.
template <class Source, class Weight, class Target, int N, int Down, int Across>
SPRAT_DEVICE void dilation(const DilationArguments& arguments) {
  if (thread_number() >= arguments.walk.passes) return;
  const auto at = offsets_at(arguments.walk, thread_number());
  Pack<float, N> largest = repeated<N>(-infinity());
  bool reads_any = false;
  for_each_tap<Down>(arguments.down, at.of[3], [&](const Tap& y) {
    for_each_tap<Across>(arguments.across, at.of[4], [&](const Tap& x) {
      if (!y.inside || !x.inside) return;
      const int tap = y.number * arguments.weight_pitches[0] + x.number * arguments.weight_pitches[1];
      const auto found = read_vector<Source, N>(arguments.source, at.of[1] + y.offset + x.offset);
      const auto weights = read_vector<Weight, N>(arguments.weights, at.of[2] + tap);
      SPRAT_UNROLL for (int i = 0; i < N; ++i) {
        largest.values[i] = fmaxf(largest.values[i], widen(found[i]) + widen(weights[i]));
      }
      reads_any = true;
    });
  });
  if (!reads_any) largest = repeated<N>(arguments.lowest);
  write_vector<Target>(arguments.target, at.of[0], largest.values);
}

}  // namespace sprat::cuda
