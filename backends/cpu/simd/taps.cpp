#include "backends/cpu/simd/taps.hpp"

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/taps.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

// The two pixels of an axis between which each position lies.
struct Neighbours {
  hn::Vec<decltype(integers)> pixels[2];
  hn::Mask<decltype(integers)> inside[2];
  Vector weights[2];
};

HWY_INLINE Neighbours neighbours_of(Vector position, int32_t size) {
  // NaN, and all else that reads nothing, goes to a place that an integer can hold.
  const Vector near =
      IfThenElse(And(position > splat(-2), position < splat(static_cast<float>(size))), position, splat(-2));
  const Vector below = Floor(near);
  const auto first = ConvertTo(integers, below);
  const auto second = first + Set(integers, 1);
  const auto is_inside = [&](auto pixel)
                             SPRAT_INLINE { return And(pixel > Set(integers, -1), pixel < Set(integers, size)); };
  return {{first, second}, {is_inside(first), is_inside(second)}, {splat(1) - (near - below), near - below}};
}

// For a vector of outputs, the number of the pixel at each corner, or -1, and its weight.
struct Corners {
  alignas(64) int32_t pixels[4][lanes];
  alignas(64) float weights[4][lanes];
};

template <class Count>
HWY_INLINE void find_corners(const DeformedTap& tap, int64_t first, Count count, Corners& corners) {
  const Vector x = MulAdd(Iota(floats, first), splat(tap.stride), splat(tap.x));
  const Neighbours rows = neighbours_of(splat(tap.y) + load(tap.offsets_down + first, count), tap.height);
  const Neighbours columns = neighbours_of(x + load(tap.offsets_across + first, count), tap.width);
  const Vector mask = tap.mask != nullptr ? load(tap.mask + first, count) : splat(1);
  SPRAT_UNROLL for (int corner = 0; corner < 4; ++corner) {
    const int row = corner / 2;
    const int column = corner % 2;
    const auto pixel = rows.pixels[row] * Set(integers, tap.width) + columns.pixels[column];
    const auto inside = And(rows.inside[row], columns.inside[column]);
    Store(IfThenElse(inside, pixel, Set(integers, -1)), integers, corners.pixels[corner]);
    store(mask * rows.weights[row] * columns.weights[column], corners.weights[corner]);
  }
}

HWY_INLINE void blend_corners(const DeformedTap& tap, const Corners& corners, int64_t lane, float* target) {
  const float* sources[4];
  Vector weights[4];
  SPRAT_UNROLL for (int corner = 0; corner < 4; ++corner) {
    const int64_t pixel = corners.pixels[corner][lane];
    sources[corner] = pixel < 0 ? tap.zeros : tap.image + pixel * tap.pixel_pitch;
    weights[corner] = splat(corners.weights[corner][lane]);
  }
  for_vectors(tap.channels, [&](int64_t i, auto count) SPRAT_INLINE {
    Vector sum = weights[0] * load(sources[0] + i, count);
    SPRAT_UNROLL for (int corner = 1; corner < 4; ++corner) {
      sum = MulAdd(weights[corner], load(sources[corner] + i, count), sum);
    }
    store(sum, target + i, count);
  });
}

void sample(const DeformedTap& given) {
  const DeformedTap tap = given;  // Stores cannot change a copy.
  Corners corners;
  for_vectors(tap.outputs, [&](int64_t first, auto count) SPRAT_INLINE {
    find_corners(tap, first, count, corners);
    for (int64_t lane = 0; lane < count; ++lane) {
      blend_corners(tap, corners, lane, tap.target + (first + lane) * tap.target_pitch);
    }
  });
}

// For at least one vector. The last one may overlap the one before it, so its sums are taken first.
HWY_INLINE void add_run(const float* from, float* to, int64_t size) {
  const int64_t last = size - lanes;
  const Vector last_sums = load(to + last) + load(from + last);
  for (int64_t i = 0; i < last; i += lanes) store(load(to + i) + load(from + i), to + i);
  store(last_sums, to + last);
}

HWY_INLINE void add_with_gaps(const float* from, float* to, int64_t step, int64_t size) {
  int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  // This also touches the element after the last that it adds to, so it leaves the end of the row.
  for (; step == 2 && i + lanes < size; i += lanes) {
    const Vector terms = load(from + i);
    store(load(to + 2 * i) + InterleaveWholeLower(floats, terms, zero()), to + 2 * i);
    store(load(to + 2 * i + lanes) + InterleaveWholeUpper(floats, terms, zero()), to + 2 * i + lanes);
  }
#endif
  for (; i < size; ++i) to[i * step] += from[i];
}

void add_spread(const SpreadRows& given) {
  const SpreadRows spread = given;
  const bool is_run = spread.step == 1 && spread.columns >= lanes;
  for (int64_t row = 0; row < spread.rows; ++row) {
    const float* from = spread.source + row * spread.source_pitch;
    float* to = spread.target + row * spread.target_pitch;
    is_run ? add_run(from, to, spread.columns) : add_with_gaps(from, to, spread.step, spread.columns);
  }
}

template <bool SingleWeights>
void dilate(const float* const* sources, const float* const* weights, int64_t taps, int64_t size, float* target) {
  const auto take = [&]<int Vectors>(int64_t first, auto count) SPRAT_INLINE {
    Vector largest[Vectors];
    SPRAT_UNROLL for (Vector& each : largest) each = splat(-std::numeric_limits<float>::infinity());
    for (int64_t tap = 0; tap < taps; ++tap) {
      SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) {
        const int64_t i = first + v * lanes;
        const Vector weight = SingleWeights ? splat(*weights[tap]) : load(weights[tap] + i, count);
        largest[v] = at_least(largest[v], load(sources[tap] + i, count) + weight);
      }
    }
    SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) store(largest[v], target + first + v * lanes, count);
  };
  constexpr int together = 4;
  if (size < together * lanes) {
    return for_vectors(size, [&](int64_t i, auto count) SPRAT_INLINE { take.template operator()<1>(i, count); });
  }
  // The last vectors may overlap those before them.
  for (int64_t i = 0; i < size; i += together * lanes) {
    take.template operator()<together>(HWY_MIN(i, size - together * lanes), Whole{});
  }
}

constexpr TapLeaves leaves{sample, add_spread, dilate<false>, dilate<true>};

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::TapLeaves& sprat::cpu::tap_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
