#include "backends/cpu/simd/depthwise.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/depthwise.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

// With one copy of the body where masks cost nothing.
HWY_INLINE void for_vectors_compactly(int64_t size, auto body) {
  if constexpr (lanes < 16) {
    for_vectors(size, body);
  } else {
    for (int64_t i = 0; i < size; i += lanes) body(i, std::min(lanes, size - i));
  }
}

// Bit i is set if column `first + i * step` is inside the row.
HWY_INLINE uint32_t columns_inside(int64_t first, int64_t step, int count, int64_t width) {
  if (first >= 0 && first + (count - 1) * step < width) return ~0U;
  uint32_t inside = 0;
  for (int i = 0; i < count; ++i) inside |= uint32_t{first + i * step >= 0 && first + i * step < width} << i;
  return inside;
}

template <int Pixels>
using Run = Vector[Pixels][1];

// Adds `Taps` taps of one input row to a run of pixels in each of `Lines` lines. `weights` are the first line's, and
// the next takes the kernel row before. Each input vector is loaded once, for all taps that read it. Only the columns
// in `Doubtful` may lie outside the row.
template <int Taps, int Stride, uint32_t Doubtful, int Lines = 1, int Pixels, class Count>
HWY_INLINE void add_taps(Run<Pixels>* sums, const float* input, int64_t pitch, uint32_t inside, const float* weights,
                         Count count) {
  Vector taps[Lines][Taps];
  SPRAT_UNROLL for (int i = 0; i < Lines * Taps; ++i) {
    taps[i / Taps][i % Taps] = load(weights + (i % Taps - i / Taps * Taps) * lanes);
  }
  SPRAT_UNROLL for (int column = 0; column < (Pixels - 1) * Stride + Taps; ++column, input += pitch) {
    if (((Doubtful & ~inside) >> column & 1) != 0) continue;
    const Vector x = load(input, count);
    SPRAT_UNROLL for (int t = 0; t < Taps; ++t) {
      const int pixel = (column - t) / Stride;
      if (column < t || (column - t) % Stride != 0 || pixel >= Pixels) continue;
      SPRAT_UNROLL for (int line = 0; line < Lines; ++line) add_product(sums[line][pixel][0], x, taps[line][t]);
    }
  }
}

// One vector of channels of a run of pixels. Calls `add_row<lines>(sums, input, weights)` for each input row.
template <int Lines, int Pixels, class AddRow>
HWY_INLINE void convolve_vector(const DepthwiseRow& row, int64_t pixel, int64_t channel, int64_t pixels, auto count,
                                AddRow add_row) {
  Run<Pixels> sums[Lines];
  SPRAT_UNROLL for (int i = 0; i < Lines * Pixels; ++i) sums[i / Pixels][i % Pixels][0] = zero();
  const float* input = row.input + (pixel * row.window.stride - row.window.pad) * row.pixel_pitch + channel;
  const float* weights = row.weights + static_cast<size_t>(channel) / lanes * row.weights_pitch;
  const int64_t step = row.window.taps * lanes;
  if (Lines == 2 && row.has_row_above) add_row.template operator()<1>(sums, input - row.row_pitch, weights - step);
  for (int64_t r = row.rows; r > 0; --r, input += row.row_pitch, weights += step) {
    add_row.template operator()<Lines>(sums, input, weights);
  }
  if (Lines == 2 && row.has_row_below) add_row.template operator()<1>(sums + 1, input, weights - step);
  SPRAT_UNROLL for (int line = 0; line < Lines; ++line) {
    finish_tile(sums[line], row.finish, line * row.line_pixels + pixel, channel, pixels, count);
  }
}

template <int Taps, int Stride, int Lines, int Pixels>
void convolve_fixed(const DepthwiseRow& given) {
  constexpr int columns = (Pixels - 1) * Stride + Taps;
  constexpr uint32_t all = (1U << columns) - 1;
  constexpr uint32_t margin = (1U << Taps / 2) - 1;
  constexpr uint32_t margins = margin | margin << (columns - Taps / 2);
  const DepthwiseRow row = given;
  for (int64_t pixel = 0; pixel < row.width; pixel += Pixels) {
    const uint32_t inside = columns_inside(pixel * Stride - row.window.pad, 1, columns, row.input_width);
    const auto convolve = [&]<uint32_t Doubtful>(int64_t channel, int64_t pixels, auto count) SPRAT_INLINE {
      const auto add_row = [&]<int Count>(Run<Pixels>* sums, const float* input, const float* weights) SPRAT_INLINE {
        add_taps<Taps, Stride, Doubtful, Count>(sums, input, row.pixel_pitch, inside, weights, count);
      };
      convolve_vector<Lines, Pixels>(row, pixel, channel, pixels, count, add_row);
    };
    int64_t channel = 0;
    if (pixel + Pixels <= row.width && ((inside | margins) & all) == all) {
      for (; channel + lanes <= row.channels; channel += lanes)
        convolve.template operator()<margins>(channel, Pixels, Whole{});
    }
    for_vectors_compactly(row.channels - channel, [&](int64_t i, auto count) SPRAT_INLINE {
      convolve.template operator()<all>(channel + i, row.width - pixel, count);
    });
  }
}

void convolve_any(const DepthwiseRow& row) {
  constexpr int pixels = 8;
  const RowWindow window = row.window;
  for (int64_t pixel = 0; pixel < row.width; pixel += pixels) {
    for_vectors(row.channels, [&](int64_t channel, auto count) SPRAT_INLINE {
      const auto add_row = [&]<int>(Run<pixels>* sums, const float* input, const float* weights) SPRAT_INLINE {
        for (int64_t t = 0; t < window.taps; ++t) {
          const int64_t first = pixel * window.stride - window.pad + t * window.dilation;
          add_taps<1, 1, ~0U>(sums, input + t * window.dilation * row.pixel_pitch, window.stride * row.pixel_pitch,
                              columns_inside(first, window.stride, pixels, row.input_width), weights + t * lanes,
                              count);
        }
      };
      convolve_vector<1, pixels>(row, pixel, channel, row.width - pixel, count, add_row);
    });
  }
}

template <int Taps, int Pixels>
DepthwiseLeaves choose_stride(int64_t stride) {
  if (stride == 2) return {convolve_fixed<Taps, 2, 1, Pixels>};
  if constexpr (registers == 32) return {convolve_fixed<Taps, 1, 1, Pixels>, convolve_fixed<Taps, 1, 2, Pixels>};
  return {convolve_fixed<Taps, 1, 1, Pixels>};
}

template <int Taps>
DepthwiseLeaves choose_fixed(int64_t stride, int64_t width) {
  const bool sevens = (width + 6) / 7 == (width + 7) / 8;  // As few runs, with less wasted.
  return sevens ? choose_stride<Taps, 7>(stride) : choose_stride<Taps, 8>(stride);
}

DepthwiseLeaves choose(const RowWindow& window, int64_t width) {
  if (window.dilation == 1 && window.stride <= 2) {
    if (window.taps == 3) return choose_fixed<3>(window.stride, width);
    if (window.taps == 5) return choose_fixed<5>(window.stride, width);
    if (window.taps == 7) return choose_fixed<7>(window.stride, width);
  }
  return {convolve_any};
}

constexpr auto leaves = choose;

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
sprat::cpu::DepthwiseLeaves sprat::cpu::depthwise_leaves(Isa isa, const RowWindow& window, int64_t width) {
  return SPRAT_LEAVES_FOR(isa)(window, width);
}
#endif
