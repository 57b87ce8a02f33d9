// Depthwise convolution, channels last. A thread computes N adjacent channels of one pixel, or of a tile of pixels.
#pragma once

#include "backends/cuda/device/depthwise.hpp"
#include "backends/cuda/device/epilogue.cuh"
#include "backends/cuda/device/slide.cuh"
#include "backends/cuda/device/walk.cuh"

namespace sprat::cuda {

// One thread's part of the work, whose first pixel is (y, x).
template <class Source, class Filter, int N, class Finish>
struct Depthwise {
  const DepthwiseArguments& arguments;
  int image;
  int y;
  int x;
  int channel;

  static SPRAT_DEVICE Depthwise of_this_thread(const DepthwiseArguments& arguments, int rows, int columns) {
    const Division vector = divide(thread_number(), arguments.vectors);
    const Division across = divide(vector.quotient, arguments.tiles_across);
    const Division down = divide(across.quotient, arguments.tiles_down);
    return {arguments, down.quotient, down.remainder * rows, across.remainder * columns, vector.remainder * N};
  }

  SPRAT_DEVICE Loaded<Source, N> pixel(const Tap& row, const Tap& column) const {
    const int offset = image * arguments.image_pitch + channel + row.offset + column.offset;
    return row.inside && column.inside ? read_vector<Source, N>(arguments.source, offset) : Loaded<Source, N>{};
  }

  SPRAT_DEVICE Loaded<Filter, N> weights(int tap) const {
    return read_vector<Filter, N>(arguments.filters, tap * arguments.channels + channel);
  }

  static SPRAT_DEVICE void add_product(float (&sums)[N], const Loaded<Source, N>& a, const Loaded<Filter, N>& b) {
    SPRAT_UNROLL for (int i = 0; i < N; ++i) sums[i] += widen(a[i]) * widen(b[i]);
  }

  SPRAT_DEVICE void finish(int row, int column, float (&sums)[N]) const {
    const int number = (image * arguments.height + y + row) * arguments.width + x + column;
    Finish::store(arguments.epilogue, number, channel, sums);
  }
};

// For any window. `Down` and `Across` are its taps, as `for_each_tap` takes them.
template <class Work, int N, int Down, int Across>
SPRAT_DEVICE void convolve_pixel(const DepthwiseArguments& arguments) {
  if (thread_number() >= arguments.threads) return;
  const Work work = Work::of_this_thread(arguments, 1, 1);
  float sums[N]{};
  for_each_tap<Down>(arguments.down, work.y, [&](const Tap& row) {
    for_each_tap<Across>(arguments.across, work.x, [&](const Tap& column) {
      Work::add_product(sums, work.pixel(row, column),
                        work.weights(row.number * arguments.across.taps + column.number));
    });
  });
  work.finish(0, 0, sums);
}

// One axis of a tile, and of the input under it.
template <int Outputs, int Taps, int Stride>
struct TileSide {
  static constexpr int outputs = Outputs;
  static constexpr int taps = Taps;
  static constexpr int stride = Stride;
  static constexpr int inputs = (Outputs - 1) * Stride + Taps;
};

// For small windows without dilation. It loads each pixel under the tile once, a line at a time.
template <class Work, int N, class Down, class Across>
SPRAT_DEVICE void convolve_tile(const DepthwiseArguments& arguments) {
  if (thread_number() >= arguments.threads) return;
  const Work work = Work::of_this_thread(arguments, Down::outputs, Across::outputs);
  float sums[Down::outputs][Across::outputs][N]{};
  decltype(work.weights(0)) weights[Down::taps][Across::taps];
  SPRAT_UNROLL for (int line = 0; line < Down::inputs; ++line) {
    const Tap down = tap_at(arguments.down, work.y, line);
    decltype(work.pixel(down, down)) pixels[Across::inputs];
    SPRAT_UNROLL for (int i = 0; i < Across::inputs; ++i) {
      pixels[i] = work.pixel(down, tap_at(arguments.across, work.x, i));
    }
    SPRAT_UNROLL for (int row = 0; row < Down::outputs; ++row) {
      const int tap_row = line - row * Down::stride;
      if (tap_row < 0 || tap_row >= Down::taps) continue;
      SPRAT_UNROLL for (int tap = 0; tap < Across::taps; ++tap) {
        if (row == 0) weights[tap_row][tap] = work.weights(tap_row * Across::taps + tap);
        SPRAT_UNROLL for (int column = 0; column < Across::outputs; ++column) {
          Work::add_product(sums[row][column], pixels[column * Across::stride + tap], weights[tap_row][tap]);
        }
      }
    }
  }
  SPRAT_UNROLL for (int row = 0; row < Down::outputs; ++row) {
    SPRAT_UNROLL for (int column = 0; column < Across::outputs; ++column) {
      const bool exists = work.y + row < arguments.height && work.x + column < arguments.width;
      if (exists) work.finish(row, column, sums[row][column]);
    }
  }
}

}  // namespace sprat::cuda
