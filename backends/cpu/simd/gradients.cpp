#include "backends/cpu/simd/gradients.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/gradients.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

void gather(const float* plane, std::span<const PlaneRun> runs, int64_t step, float* row) {
  for (const PlaneRun run : runs) {
    const float* from = plane + run.in_plane;
    float* to = row + run.in_row;
    if (step == 1) {
      for_vectors(run.count, [&](int64_t i, auto count) SPRAT_INLINE { store(load(from + i, count), to + i); });
      continue;
    }
    int64_t i = 0;
    // Each load ends on an element that lies before the run's last.
    for (; step == 2 && i + lanes < run.count; i += lanes) {
      Vector even;
      Vector odd;
      LoadInterleaved2(floats, from + 2 * i, even, odd);
      store(even, to + i);
    }
    for (; i < run.count; ++i) to[i] = from[i * step];
  }
}

template <bool Adds>
void scatter(const float* row, std::span<const PlaneRun> runs, int64_t step, float* plane) {
  for (const PlaneRun run : runs) {
    const float* from = row + run.in_row;
    float* to = plane + run.in_plane;
    if (step == 1) {
      for_vectors(run.count, [&](int64_t i, auto count) SPRAT_INLINE {
        const Vector v = load(from + i, count);
        store(Adds ? v + load(to + i, count) : v, to + i, count);
      });
      continue;
    }
    int64_t i = 0;
    for (; step == 2 && i + lanes < run.count; i += lanes) {
      Vector even;
      Vector odd;
      LoadInterleaved2(floats, to + 2 * i, even, odd);
      StoreInterleaved2(Adds ? even + load(from + i) : load(from + i), odd, floats, to + 2 * i);
    }
    for (; i < run.count; ++i) to[i * step] = Adds ? to[i * step] + from[i] : from[i];
  }
}

void filter(const float* from, std::span<const GradientLeaves::Term> terms, const float* weights, int64_t count,
            float* to) {
  constexpr int vectors = GradientLeaves::slack / GradientLeaves::most_lanes;
  for (int64_t i = 0; i < count; i += vectors * lanes) {
    Vector sums[vectors];
    SPRAT_UNROLL for (Vector& sum : sums) sum = zero();
    for (const auto [shift, weight] : terms) {
      const Vector factor = splat(weights[weight]);
      SPRAT_UNROLL for (int v = 0; v < vectors; ++v) add_product(sums[v], factor, load(from + i + shift + v * lanes));
    }
    SPRAT_UNROLL for (int v = 0; v < vectors; ++v) store(sums[v], to + i + v * lanes);
  }
}

void correlate(const float* a, const float* b, std::span<const int64_t> shifts, int64_t count, float* totals) {
  constexpr int some = GradientLeaves::shifts_at_once;
  constexpr int64_t stretch = 256 * lanes;  // A longer sum would lose accuracy.
  for (int64_t start = 0; start < count; start += stretch) {
    for (size_t first = 0; first < shifts.size(); first += some) {
      Vector sums[some];
      const float* shifted[some];
      SPRAT_UNROLL for (int s = 0; s < some; ++s) {
        sums[s] = zero();
        shifted[s] = b + shifts[first + s];
      }
      for (int64_t i = start; i < std::min(count, start + stretch); i += lanes) {
        const Vector factor = load(a + i);
        SPRAT_UNROLL for (int s = 0; s < some; ++s) add_product(sums[s], factor, load(shifted[s] + i));
      }
      SPRAT_UNROLL for (int s = 0; s < some; ++s) {
        float* total = totals + (first + s) * GradientLeaves::most_lanes;
        store(load(total) + sums[s], total);
      }
    }
  }
}

template <int Vectors, class Count = Whole>
HWY_INLINE void sum_vectors(std::span<const GradientLeaves::Factors> terms, int64_t i, const float* earlier, float* to,
                            Count count = {}) {
  Vector sums[Vectors];
  SPRAT_UNROLL for (Vector& sum : sums) sum = zero();
  for (const auto [a, b] : terms) {
    SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) sums[v] =
        MulAdd(load(a + i + v * lanes, count), load(b + i + v * lanes, count), sums[v]);
  }
  SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) {
    store(earlier != nullptr ? sums[v] + load(earlier + i + v * lanes, count) : sums[v], to + i + v * lanes, count);
  }
}

void sum_products(std::span<const GradientLeaves::Factors> terms, int64_t count, const float* earlier, float* to) {
  int64_t i = 0;
  for (; i + 8 * lanes <= count; i += 8 * lanes) sum_vectors<8>(terms, i, earlier, to);
  for (; i + 2 * lanes <= count; i += 2 * lanes) sum_vectors<2>(terms, i, earlier, to);
  for_vectors(count - i,
              [&](int64_t start, auto used) SPRAT_INLINE { sum_vectors<1>(terms, i + start, earlier, to, used); });
}

constexpr GradientLeaves leaves{gather, scatter<false>, scatter<true>, filter, correlate, sum_products};

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::GradientLeaves& sprat::cpu::gradient_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
