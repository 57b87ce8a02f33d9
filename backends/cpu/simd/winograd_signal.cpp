#include "backends/cpu/simd/winograd_signal.hpp"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/winograd_signal.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

constexpr int points = SignalLeaves::points;

// Each point weighs the patch by the coefficients of the polynomial whose roots are the other finite points.
WinogradLeaves::Magnitudes transform_patch(const float* const* pixels, int64_t channels, float* to, int64_t pitch) {
  auto largest = Zero(integers);
  auto early = largest;
  auto late = largest;
  for_vectors(channels, [&](int64_t channel, auto count) SPRAT_INLINE {
    Vector x[points];
    SPRAT_UNROLL for (int i = 0; i < points; ++i) {
      x[i] = load(pixels[i] + channel, count);
      auto& peak = i == 2 ? early : i == 5 ? late : largest;
      peak = Max(peak, BitCast(integers, Abs(x[i])));  // As integers, NaN comes out on top.
    }
    const auto store_pair = [&](int point, Vector even, Vector odd) SPRAT_INLINE {
      store(even + odd, to + point * pitch + channel);
      store(even - odd, to + (point + 1) * pitch + channel);
    };
    const auto plus = [](Vector sum, float weight, Vector v) SPRAT_INLINE { return MulAdd(splat(weight), v, sum); };
    const Vector middle = splat(-2.5F) * x[3];
    store(plus(x[6] - x[0], 5.25F, x[2] - x[4]), to + channel);
    store_pair(1, plus(x[2] + x[6], -4.25F, x[4]), plus(x[1] + x[5], -4.25F, x[3]));
    store_pair(3, plus(plus(x[6], 0.25F, x[2]), -1.25F, x[4]), plus(plus(middle, 0.5F, x[1]), 2, x[5]));
    store_pair(5, plus(plus(x[6], 4, x[2]), -5, x[4]), plus(plus(middle, 2, x[1]), 0.5F, x[5]));
    store(plus(x[7] - x[1], 5.25F, x[3] - x[5]), to + 7 * pitch + channel);
  });
  return {std::bit_cast<float>(ReduceMax(integers, Max(largest, Max(early, late)))),
          std::bit_cast<float>(std::min(ReduceMax(integers, early), ReduceMax(integers, late)))};
}

// Output i weighs each finite point's sum by its i-th power. Infinity adds to the last output alone.
template <int Outputs>
void transform_sums(const float* sums, int64_t pitch, int64_t columns, const Finish& given, int64_t outputs) {
  const Finish finish = given;
  for_vectors(columns, [&](int64_t column, auto count) SPRAT_INLINE {
    const auto sum_at = [&](int point) SPRAT_INLINE { return load(sums + point * pitch + column); };
    Vector y[Outputs][1];
    SPRAT_UNROLL for (int i = 0; i < Outputs; ++i) {
      const auto pair = [&](int point) SPRAT_INLINE {
        return i % 2 == 0 ? sum_at(point) + sum_at(point + 1) : sum_at(point) - sum_at(point + 1);
      };
      const auto power = static_cast<float>(1 << i);
      y[i][0] = MulAdd(splat(power), pair(3), MulAdd(splat(1 / power), pair(5), pair(1)));
    }
    y[0][0] += sum_at(0);
    y[Outputs - 1][0] += sum_at(points - 1);
    finish_tile(y, finish, 0, column, outputs, count);
  });
}

constexpr SignalLeaves leaves{transform_patch,
                              {transform_sums<6>, transform_sums<5>, transform_sums<4>, transform_sums<3>}};

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::SignalLeaves& sprat::cpu::signal_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
