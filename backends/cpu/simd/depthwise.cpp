#include "backends/cpu/simd/depthwise.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/depthwise.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

// Bit i is set if column `first + i * step` is inside the row.
HWY_INLINE uint32_t columns_inside(int64_t first, int64_t step, int count, int64_t width) {
  if (first >= 0 && first + (count - 1) * step < width) return ~0U;
  uint32_t inside = 0;
  for (int i = 0; i < count; ++i) inside |= uint32_t{first + i * step >= 0 && first + i * step < width} << i;
  return inside;
}

// Adds `Taps` taps of one kernel row to a run of pixels. Each input vector is loaded once, for all taps that read it.
// Only the columns in `Doubtful` may lie outside the row.
template <int Taps, int Stride, uint32_t Doubtful, int Pixels, class Count>
HWY_INLINE void add_taps(Vector (&sums)[Pixels][1], const float* input, int64_t pitch, uint32_t inside,
                         const float* weights, Count count) {
  Vector taps[Taps];
  SPRAT_UNROLL for (int t = 0; t < Taps; ++t) taps[t] = load(weights + t * lanes);
  SPRAT_UNROLL for (int column = 0; column < (Pixels - 1) * Stride + Taps; ++column, input += pitch) {
    if (((Doubtful & ~inside) >> column & 1) != 0) continue;
    const Vector x = load(input, count);
    SPRAT_UNROLL for (int pixel = 0; pixel < Pixels; ++pixel) {
      const int t = column - pixel * Stride;
      if (t >= 0 && t < Taps) add_product(sums[pixel][0], x, taps[t]);
    }
  }
}

// One vector of channels of a run of pixels. Calls `add_row(sums, input, weights)` for each kernel row.
template <int Pixels, class AddRow>
HWY_INLINE void convolve_vector(const DepthwiseRow& row, int64_t pixel, int64_t channel, int64_t pixels, auto count,
                                AddRow add_row) {
  Vector sums[Pixels][1];
  SPRAT_UNROLL for (int p = 0; p < Pixels; ++p) sums[p][0] = zero();
  const float* input = row.input + (pixel * row.window.stride - row.window.pad) * row.pixel_pitch + channel;
  const float* weights = row.weights + static_cast<size_t>(channel) / lanes * row.weights_pitch;
  for (int64_t r = row.rows; r > 0; --r, input += row.row_pitch, weights += row.window.taps * lanes) {
    add_row(sums, input, weights);
  }
  finish_tile(sums, row.finish, pixel, channel, pixels, count);
}

template <int Taps, int Stride, int Pixels>
void convolve_fixed(const DepthwiseRow& given) {
  constexpr int columns = (Pixels - 1) * Stride + Taps;
  constexpr uint32_t all = (1U << columns) - 1;
  constexpr uint32_t margin = (1U << Taps / 2) - 1;
  constexpr uint32_t margins = margin | margin << (columns - Taps / 2);
  const DepthwiseRow row = given;
  for (int64_t pixel = 0; pixel < row.width; pixel += Pixels) {
    const uint32_t inside = columns_inside(pixel * Stride - row.window.pad, 1, columns, row.input_width);
    const auto convolve = [&]<uint32_t Doubtful>(int64_t channel, int64_t pixels, auto count) SPRAT_INLINE {
      convolve_vector<Pixels>(row, pixel, channel, pixels, count,
                              [&](auto& sums, const float* input, const float* weights) SPRAT_INLINE {
                                add_taps<Taps, Stride, Doubtful>(sums, input, row.pixel_pitch, inside, weights, count);
                              });
    };
    int64_t channel = 0;
    if (pixel + Pixels <= row.width && ((inside | margins) & all) == all) {
      for (; channel + lanes <= row.channels; channel += lanes)
        convolve.template operator()<margins>(channel, Pixels, Whole{});
    }
    for_vectors(row.channels - channel, [&](int64_t i, auto count) SPRAT_INLINE {
      convolve.template operator()<all>(channel + i, row.width - pixel, count);
    });
  }
}

void convolve_any(const DepthwiseRow& row) {
  constexpr int pixels = 8;
  const RowWindow window = row.window;
  for (int64_t pixel = 0; pixel < row.width; pixel += pixels) {
    for_vectors(row.channels, [&](int64_t channel, auto count) SPRAT_INLINE {
      convolve_vector<pixels>(row, pixel, channel, row.width - pixel, count,
                              [&](auto& sums, const float* input, const float* weights) SPRAT_INLINE {
                                for (int64_t t = 0; t < window.taps; ++t) {
                                  const int64_t first = pixel * window.stride - window.pad + t * window.dilation;
                                  add_taps<1, 1, ~0U>(sums, input + t * window.dilation * row.pixel_pitch,
                                                      window.stride * row.pixel_pitch,
                                                      columns_inside(first, window.stride, pixels, row.input_width),
                                                      weights + t * lanes, count);
                                }
                              });
    });
  }
}

template <int Taps>
DepthwiseLeaf choose_fixed(int64_t stride, int64_t width) {
  const bool sevens = (width + 6) / 7 == (width + 7) / 8;  // As few runs, with less wasted.
  if (stride == 1) return sevens ? convolve_fixed<Taps, 1, 7> : convolve_fixed<Taps, 1, 8>;
  return sevens ? convolve_fixed<Taps, 2, 7> : convolve_fixed<Taps, 2, 8>;
}

DepthwiseLeaf choose(const RowWindow& window, int64_t width) {
  if (window.dilation == 1 && window.stride <= 2) {
    if (window.taps == 3) return choose_fixed<3>(window.stride, width);
    if (window.taps == 5) return choose_fixed<5>(window.stride, width);
    if (window.taps == 7) return choose_fixed<7>(window.stride, width);
  }
  return convolve_any;
}

constexpr auto leaves = choose;

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
sprat::cpu::DepthwiseLeaf sprat::cpu::depthwise_leaf(Isa isa, const RowWindow& window, int64_t width) {
  return SPRAT_LEAVES_FOR(isa)(window, width);
}
#endif
