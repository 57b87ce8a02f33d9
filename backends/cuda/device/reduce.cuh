// Teams of threads fold lanes, always in the same order. A vector of N elements lies along one lane, or across N.
#pragma once

#include "backends/cuda/device/reduce.hpp"
#include "backends/cuda/device/walk.cuh"

namespace sprat::cuda {

enum class Folding { sum, max, min };

template <Folding Kind, class Source, int Count>
struct Totals {
  Pack<Wide<Source>, Count> pack = repeated<Count>(widen(nothing()));

  static SPRAT_DEVICE Source nothing() {
    return convert<Source>(Kind == Folding::sum ? 0 : (Kind == Folding::max ? -infinity() : infinity()));
  }

  SPRAT_DEVICE void take(int which, Wide<Source> x) {
    Wide<Source>& total = pack.values[which];
    if constexpr (Kind == Folding::sum) total = function::add(total, x);
    if constexpr (Kind == Folding::max) total = function::max(total, x);
    if constexpr (Kind == Folding::min) total = function::min(total, x);
  }

  template <class T, int N>
  SPRAT_DEVICE void take(const Pack<T, N>& more) {
    SPRAT_UNROLL for (int i = 0; i < N; ++i) take(i % Count, widen(more.values[i]));
  }

  // Among the threads that lie a multiple of `width` apart, within each `threads` of a warp.
  SPRAT_DEVICE void join(int width, int threads) {
    SPRAT_LOOP for (int flip = width; flip < threads; flip *= 2) {
      SPRAT_UNROLL for (int i = 0; i < Count; ++i) take(i, __shfl_xor_sync(whole_warp, pack.values[i], flip));
    }
  }

  // Among `threads` neighbours of the block. Only the first warp of them gets the result.
  SPRAT_DEVICE void join_team(int width, int threads) {
    join(width, threads < warp_size ? threads : warp_size);
    if (threads <= warp_size) return;
    const int place = static_cast<int>(threadIdx.x % warp_size);
    auto* of_warps = static_cast<decltype(pack)*>(shared_memory()) + threadIdx.x / warp_size * width;
    if (place < width) of_warps[place] = pack;
    __syncthreads();
    if ((threadIdx.x & (threads - 1)) >= warp_size) return;
    *this = {};
    SPRAT_LOOP for (int i = place; i < threads / warp_size * width; i += warp_size) take(of_warps[i]);
    join(width, warp_size);
  }
};

// A `Flat` lane is one loop.
template <Folding Kind, class Source, class Target, int N, bool Along, bool Flat>
SPRAT_DEVICE void reduce(const ReduceArguments& arguments) {
  constexpr int depth = ReduceArguments::depth;
  constexpr int count = Along ? 1 : N;
  using Sums = Totals<Kind, Source, count>;
  const int team = arguments.team.value;
  const Division column = divide(thread_number(), arguments.width);
  const Division member = divide(column.quotient, arguments.team);
  const int lane = member.quotient * arguments.width.value + column.remainder;
  const bool exists = lane < arguments.lanes.passes;
  const Offsets<2> at = offsets_at(arguments.lanes, exists ? lane : 0);
  const int part = static_cast<int>(blockIdx.y);
  const int begin = part * arguments.share;
  const int length = exists ? function::min(arguments.share, arguments.lane.passes - begin) : 0;

  const auto padding = Loaded<Source, N>::all(Sums::nothing());
  Sums totals;
  for (int first = member.remainder; first < length; first += depth * team) {
    Loaded<Source, N> vectors[depth];
    SPRAT_UNROLL for (int i = 0; i < depth; ++i) {
      const int pass = first + i * team;
      const int offset = at.of[1] + offsets_at<Flat>(arguments.lane, pass < length ? begin + pass : 0).of[0];
      vectors[i] = pass < length ? read_vector<Source, N>(arguments.source, offset) : padding;
    }
    Sums some;  // Summing in two levels loses fewer digits.
    SPRAT_UNROLL for (int i = 0; i < depth; ++i) some.take(vectors[i].pack());
    totals.take(some.pack);
  }
  totals.join_team(arguments.width.value, arguments.width.value * team);
  if (!exists || member.remainder != 0) return;
  if constexpr (Kind == Folding::sum) {
    SPRAT_UNROLL for (int i = 0; i < count; ++i) totals.pack.values[i] /= static_cast<Wide<Source>>(arguments.divisor);
  }
  write_vector<Target>(arguments.target, at.of[0] + part * arguments.part_pitch, totals.pack.values);
}

}  // namespace sprat::cuda
