// Norms and softmax: a team of threads takes two statistics of a lane, and then rescales it.
#pragma once

#include "backends/cuda/device/epilogue.cuh"
#include "backends/cuda/device/normalize.hpp"
#include "backends/cuda/device/walk.cuh"

namespace sprat::cuda {

// One thread's part of a lane that `Team` adjacent threads share. It reads `Depth` vectors of N elements at a time. If
// that covers the lane, they are `Held` in registers; otherwise each pass reads the lane again.
template <class T, int N, int Team, int Depth, bool Held>
class Lane {
 public:
  static constexpr int vector = N;

  SPRAT_DEVICE explicit Lane(const LaneArguments& arguments)
      : arguments_(arguments),
        number_(static_cast<int>(blockIdx.x * (blockDim.x / Team) + threadIdx.x / Team)),
        // Threads beyond the last lane must still take part in shuffles.
        length_(number_ < arguments.walk.passes ? arguments.length : 0),
        at_(offsets_at(arguments.walk, length_ > 0 ? number_ : 0)) {
    if constexpr (Held) read(first_column());
  }

  SPRAT_DEVICE int number() const { return number_; }
  SPRAT_DEVICE int target_offset() const { return at_.of[1]; }

  // Calls `visit(column, values)` with what `map` makes of each of this thread's vectors.
  template <class Map, class Visit>
  SPRAT_DEVICE void each(Map map, Visit visit) {
    int first = first_column();
    do {
      if constexpr (!Held) read(first);
      SPRAT_UNROLL for (int v = 0; v < Depth; ++v) {
        float values[N];
        SPRAT_UNROLL for (int i = 0; i < N; ++i) values[i] = map(widen(vectors_[v][i]));
        if (first + v * Team * N < length_) visit(first + v * Team * N, values);
      }
      first += Depth * Team * N;
    } while (!Held && first < length_);
  }

  // Over the whole lane.
  template <class Map, class Join>
  SPRAT_DEVICE float fold(float nothing, Map map, Join join) {
    float total = nothing;
    each(map, [&](int /*column*/, const float (&values)[N]) {
      float some = values[0];
      SPRAT_UNROLL for (int i = 1; i < N; ++i) some = join(some, values[i]);
      total = join(total, some);
    });
    return join_threads<Team>(total, join);
  }

  template <class Map>
  SPRAT_DEVICE float sum(Map map) {
    return fold(0, map, [](float a, float b) { return a + b; });
  }

 private:
  static SPRAT_DEVICE int first_column() { return static_cast<int>(threadIdx.x % Team) * N; }

  SPRAT_DEVICE void read(int first) {
    SPRAT_UNROLL for (int v = 0; v < Depth; ++v) {
      const int column = first + v * Team * N;
      const int step = N > 1 ? 1 : arguments_.step;
      vectors_[v] = column < length_ ? read_vector<T, N>(arguments_.source, at_.of[0] + column * step) : Loaded<T, N>{};
    }
  }

  const LaneArguments& arguments_;
  int number_;
  int length_;
  Offsets<2> at_;
  Loaded<T, N> vectors_[Depth];
};

template <class Shared, bool Centred, class Finish>
SPRAT_DEVICE void normalize(const NormalizeArguments& arguments) {
  Shared lane(arguments.lanes);
  const auto length = static_cast<float>(arguments.lanes.length);
  const float share = 1 / length;
  // A division, so that the mean of equal values is that value.
  const float mean = Centred ? lane.sum([](float x) { return x; }) / length : 0;
  const float variance = lane.sum([&](float x) { return (x - mean) * (x - mean); }) * share;
  const float scale = rsqrtf(variance + arguments.epsilon);
  lane.each([&](float x) { return (x - mean) * scale; },
            [&](int column, auto& values) { Finish::store(arguments.epilogue, lane.number(), column, values); });
}

template <class Shared, class Target>
SPRAT_DEVICE void softmax(const SoftmaxArguments& arguments) {
  Shared lane(arguments.lanes);
  // The peak may miss a NaN, which spoils the sum all the same.
  const float peak = lane.fold(-infinity(), [](float x) { return x; }, [](float a, float b) { return fmaxf(a, b); });
  const float scale = 1 / lane.sum([&](float x) { return expf(x - peak); });
  const int step = Shared::vector > 1 ? 1 : arguments.target_step;
  lane.each([&](float x) { return expf(x - peak) * scale; },
            [&](int column, auto& values) {
              write_vector<Target>(arguments.target, lane.target_offset() + column * step, values);
            });
}

}  // namespace sprat::cuda
