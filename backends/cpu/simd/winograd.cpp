#include "backends/cpu/simd/winograd.hpp"

#include <array>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/winograd.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

constexpr int tile = WinogradLeaves::tile;
constexpr int patch = WinogradLeaves::patch;

// Points whose product is 1 lose under half the accuracy that the usual 1 and 2 do.
constexpr double a = 2.0 / 3;
constexpr double b = 3.0 / 2;

HWY_INLINE Vector constant(double x) { return splat(static_cast<float>(x)); }

// What a filter's value at a point is scaled by.
constexpr double weight_of(double point, double other) {
  return 1 / (2 * point * point * (point * point - other * other));
}

// As integers, magnitudes order as they do as floats, with NaN on top.
HWY_INLINE auto magnitude(Vector v) { return BitCast(integers, Abs(v)); }

// Each of the transforms reads `in(i)` and calls `out(i, vector)`. A 2-D transform is one down, then one across.

template <class In, class Out>
HWY_INLINE void evaluate_filter(In in, Out out) {
  const Vector g0 = in(0);
  const Vector g1 = in(1);
  const Vector g2 = in(2);
  const auto at_pair = [&](int first, double point, double other) SPRAT_INLINE {
    const Vector scale = constant(weight_of(point, other));
    const Vector even = MulAdd(constant(point * point), g2, g0);
    out(first, MulAdd(constant(point), g1, even) * scale);
    out(first + 1, NegMulAdd(constant(point), g1, even) * scale);
  };
  out(0, g0);
  at_pair(1, a, b);
  at_pair(3, b, a);
  out(5, g2);
}

template <class In, class Out>
HWY_INLINE void evaluate_input(In in, Out out) {
  const Vector d[patch] = {in(0), in(1), in(2), in(3), in(4), in(5)};
  const auto at_pair = [&](int first, double point, double other) SPRAT_INLINE {
    const Vector even = NegMulAdd(constant(other * other), d[2], d[4]);
    const Vector odd = NegMulAdd(constant(other * other), d[1], d[3]);
    out(first, MulAdd(constant(point), odd, even));
    out(first + 1, NegMulAdd(constant(point), odd, even));
  };
  out(0, NegMulAdd(constant(a * a + b * b), d[2], d[0] + d[4]));
  at_pair(1, a, b);
  at_pair(3, b, a);
  out(5, NegMulAdd(constant(a * a + b * b), d[3], d[1] + d[5]));
}

template <class In, class Out>
HWY_INLINE void interpolate(In in, Out out) {
  const Vector m[patch] = {in(0), in(1), in(2), in(3), in(4), in(5)};
  const Vector even_a = m[1] + m[2];
  const Vector odd_a = m[1] - m[2];
  const Vector even_b = m[3] + m[4];
  const Vector odd_b = m[3] - m[4];
  out(0, m[0] + even_a + even_b);
  out(1, MulAdd(constant(a), odd_a, constant(b) * odd_b));
  out(2, MulAdd(constant(a * a), even_a, constant(b * b) * even_b));
  out(3, MulAdd(constant(a * a * a), odd_a, MulAdd(constant(b * b * b), odd_b, m[5])));
}

// The transpose of `interpolate`.
template <class In, class Out>
HWY_INLINE void evaluate_output(In in, Out out) {
  const Vector y[tile] = {in(0), in(1), in(2), in(3)};
  const auto at_pair = [&](int first, double point) SPRAT_INLINE {
    const Vector even = MulAdd(constant(point * point), y[2], y[0]);
    const Vector odd = MulAdd(constant(point * point), y[3], y[1]);
    out(first, MulAdd(constant(point), odd, even));
    out(first + 1, NegMulAdd(constant(point), odd, even));
  };
  out(0, y[0]);
  at_pair(1, a);
  at_pair(3, b);
  out(5, y[3]);
}

// The transpose of `evaluate_filter`.
template <class In, class Out>
HWY_INLINE void interpolate_filter(In in, Out out) {
  const Vector m[patch] = {in(0), in(1), in(2), in(3), in(4), in(5)};
  const Vector even_a = (m[1] + m[2]) * constant(weight_of(a, b));
  const Vector even_b = (m[3] + m[4]) * constant(weight_of(b, a));
  out(0, m[0] + even_a + even_b);
  out(1, MulAdd(constant(a * weight_of(a, b)), m[1] - m[2], constant(b * weight_of(b, a)) * (m[3] - m[4])));
  out(2, MulAdd(constant(a * a), even_a, MulAdd(constant(b * b), even_b, m[5])));
}

void transform_filters(const float* taps, int64_t floats_a_run, float* to) {
  for (int64_t i = 0; i < floats_a_run; i += lanes) {
    Vector half[patch][3];
    for (int x = 0; x < 3; ++x) {
      evaluate_filter([&](int y) SPRAT_INLINE { return load(taps + (y * 3 + x) * floats_a_run + i); },
                      [&](int y, Vector v) SPRAT_INLINE { half[y][x] = v; });
    }
    for (int y = 0; y < patch; ++y) {
      evaluate_filter([&](int x) SPRAT_INLINE { return half[y][x]; },
                      [&](int x, Vector v) SPRAT_INLINE { store(v, to + (y * patch + x) * floats_a_run + i); });
    }
  }
}

WinogradLeaves::Magnitudes transform_patch(const float* const* pixels, const float* const* four_probes,
                                           int64_t channels, float* to, int64_t pitch) {
  auto largest = Zero(integers);
  decltype(largest) probes[4] = {largest, largest, largest, largest};
  for_vectors(channels, [&](int64_t channel, auto count) SPRAT_INLINE {
    Vector half[patch][patch];
    for (int x = 0; x < patch; ++x) {
      const auto read = [&](int y) SPRAT_INLINE {
        const Vector v = load(pixels[y * patch + x] + channel, count);
        largest = Max(largest, magnitude(v));
        return v;
      };
      evaluate_input(read, [&](int y, Vector v) SPRAT_INLINE { half[y][x] = v; });
    }
    float* row = to + channel;
    for (int y = 0; y < patch; ++y, row += patch * pitch) {
      evaluate_input([&](int x) SPRAT_INLINE { return half[y][x]; },
                     [&](int x, Vector v) SPRAT_INLINE { store(v, row + x * pitch); });
    }
    SPRAT_UNROLL for (int p = 0; p < 4; ++p) probes[p] =
        Max(probes[p], magnitude(load(four_probes[p] + channel, count)));
  });
  int32_t least = ReduceMax(integers, probes[0]);
  SPRAT_UNROLL for (int p = 1; p < 4; ++p) least = std::min(least, ReduceMax(integers, probes[p]));
  return {std::bit_cast<float>(ReduceMax(integers, largest)), std::bit_cast<float>(least)};
}

void transform_sums(const float* sums, int64_t pitch, int64_t columns, const Finish& given, int64_t line_pixels,
                    int64_t height, int64_t width) {
  const Finish finish = given;
  for_vectors(columns, [&](int64_t column, auto count) SPRAT_INLINE {
    Vector half[tile][patch];
    for (int x = 0; x < patch; ++x) {
      interpolate([&](int y) SPRAT_INLINE { return load(sums + (y * patch + x) * pitch + column); },
                  [&](int y, Vector v) SPRAT_INLINE { half[y][x] = v; });
    }
    for (int64_t y = 0; y < height; ++y) {
      Vector line[tile][1];
      interpolate([&](int x) SPRAT_INLINE { return half[y][x]; },
                  [&](int x, Vector v) SPRAT_INLINE { line[x][0] = v; });
      finish_tile(line, finish, y * line_pixels, column, width, count);
    }
  });
}

float transform_tile(const float* const* pixels, int64_t first_channel, int64_t channels, int64_t width, float* to,
                     int64_t pitch) {
  auto largest = Zero(integers);
  const auto transform = [&](int64_t channel, auto count) SPRAT_INLINE {
    Vector half[patch][tile];
    for (int x = 0; x < tile; ++x) {
      const auto read = [&](int y) SPRAT_INLINE {
        const Vector v = load(pixels[y * tile + x] + first_channel + channel, count);
        largest = Max(largest, magnitude(v));
        return v;
      };
      evaluate_output(read, [&](int y, Vector v) SPRAT_INLINE { half[y][x] = v; });
    }
    for (int y = 0; y < patch; ++y) {
      evaluate_output([&](int x) SPRAT_INLINE { return half[y][x]; },
                      [&](int x, Vector v) SPRAT_INLINE { store(v, to + (y * patch + x) * pitch + channel); });
    }
  };
  int64_t channel = 0;
  for (; channel + lanes <= channels; channel += lanes) transform(channel, Whole{});
  for (; channel < width; channel += lanes) transform(channel, std::max<int64_t>(channels - channel, 0));
  return std::bit_cast<float>(ReduceMax(integers, largest));
}

void transform_to_taps(const float* sums, int64_t pitch, int64_t columns, const Finish& given) {
  const Finish finish = given;
  for_vectors(columns, [&](int64_t column, auto count) SPRAT_INLINE {
    Vector half[3][patch];
    for (int x = 0; x < patch; ++x) {
      interpolate_filter([&](int y) SPRAT_INLINE { return load(sums + (y * patch + x) * pitch + column); },
                         [&](int y, Vector v) SPRAT_INLINE { half[y][x] = v; });
    }
    for (int y = 0; y < 3; ++y) {
      Vector line[3][1];
      interpolate_filter([&](int x) SPRAT_INLINE { return half[y][x]; },
                         [&](int x, Vector v) SPRAT_INLINE { line[x][0] = v; });
      finish_tile(line, finish, y * 3, column, 3, count);
    }
  });
}

constexpr WinogradLeaves leaves{transform_filters, transform_patch, transform_sums, transform_tile, transform_to_taps};

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::WinogradLeaves& sprat::cpu::winograd_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
