#include "backends/cpu/simd/regions.hpp"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/regions.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

constexpr int most_vectors = 8;

// `read(pixel, v)` gives vector v of the channels from `first` on, and `write(result, row, v)` stores it.
template <bool Maximum, int Vectors>
HWY_INLINE void pool_vectors(const BinPooling& job, int64_t first, auto read, auto write) {
  const float* from = job.from + first * job.channel_step;
  float* to = job.to + first;
  for (const BinTaps& bin : job.bins) {
    const bool seeks = Maximum && !bin.rows.empty() && !bin.columns.empty();
    Vector results[Vectors];
    SPRAT_UNROLL for (Vector& result : results) result = splat(seeks ? -std::numeric_limits<float>::infinity() : 0);
    for (const BinTap& row : bin.rows) {
      const float* line = from + bin.offset + row.offset;
      for (const BinTap& column : bin.columns) {
        const Vector weight = splat(row.weight * column.weight);
        SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) {
          const Vector x = read(line + column.offset, v);
          results[v] = Maximum ? larger(results[v], weight * x) : MulAdd(weight, x, results[v]);
        }
      }
    }
    SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) write(results[v], to, v);
    to += job.to_pitch;
  }
}

// Each vector stands for one channel.
template <bool Maximum, int Vectors = most_vectors>
void pool_apart(const BinPooling& job, int64_t first) {
  const int64_t step = job.channel_step;
  for (; first + Vectors <= job.channels; first += Vectors) {
    pool_vectors<Maximum, Vectors>(
        job, first, [=](const float* pixel, int v) SPRAT_INLINE { return splat(pixel[v * step]); },
        [](Vector result, float* row, int v) SPRAT_INLINE { row[v] = GetLane(result); });
  }
  if constexpr (Vectors > 1) pool_apart<Maximum, Vectors / 2>(job, first);
}

// The last vector of a pass may overlap the one before it, so no pass needs a mask.
template <bool Maximum, int Vectors = most_vectors>
void pool_adjacent(const BinPooling& job, int64_t first) {
  constexpr int64_t before_last = (Vectors - 1) * lanes;
  for (; first + before_last < job.channels; first += Vectors * lanes) {
    const int64_t last = std::min(before_last, job.channels - lanes - first);
    const auto start = [=](int v) SPRAT_INLINE { return v + 1 < Vectors ? v * lanes : last; };
    pool_vectors<Maximum, Vectors>(
        job, first, [=](const float* pixel, int v) SPRAT_INLINE { return load(pixel + start(v)); },
        [=](Vector result, float* row, int v) SPRAT_INLINE { store(result, row + start(v)); });
  }
  if constexpr (Vectors > 1) pool_adjacent<Maximum, (Vectors > 4 ? 4 : Vectors - 1)>(job, first);
}

template <bool Maximum>
void pool(const BinPooling& job) {
  job.channel_step == 1 && job.channels >= lanes ? pool_adjacent<Maximum>(job, 0) : pool_apart<Maximum>(job, 0);
}

constexpr RegionLeaves leaves{pool<false>, pool<true>, most_vectors * lanes};

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::RegionLeaves& sprat::cpu::region_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
