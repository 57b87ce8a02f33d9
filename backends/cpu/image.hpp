// Images, channels last, and the input pixels under a sliding window. A 1-D signal is an image of one row, and a volume
// is a stack of images.
#pragma once

#include "backends/binder.hpp"
#include "ops/windows/window.hpp"

namespace sprat::cpu {

// A window along one axis of an image.
struct Slide {
  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;
  int64_t pitch = 0;  // Floats from one input position to the next.

  bool is_identity() const { return taps == 1 && stride == 1 && pad == 0 && input == output; }
  int64_t position(int64_t at, int64_t tap) const { return at * stride - pad + tap * dilation; }
  // The taps of output `at` that fall on the positions given.
  Interval taps_within(int64_t at, Interval positions) const {
    return within(position(at, 0), dilation, taps, positions);
  }
  Interval taps_inside(int64_t at) const { return taps_within(at, {0, input}); }
  // The outputs whose tap `tap` falls inside the input.
  Interval outputs_inside(int64_t tap) const { return within(position(0, tap), stride, output, {0, input}); }

 private:
  static Interval within(int64_t first, int64_t step, int64_t count, Interval positions) {
    const auto reaching = [&](int64_t bound) {
      if (bound <= first) return int64_t{0};
      return bound > first + (count - 1) * step ? count : divide_up(bound - first, step);
    };
    return {reaching(positions.begin), reaching(positions.end)};
  }
};

struct WindowedImage {
  // `input` is [batch, channels, [[depth,] height,] width] with contiguous channels.
  WindowedImage(const View& input, const Window& window, const Extents& output);

  int64_t pixels() const { return batch * deep.output * down.output * across.output; }
  int64_t taps() const { return deep.taps * down.taps * across.taps; }
  bool is_pointwise() const { return deep.is_identity() && down.is_identity() && across.is_identity(); }
  // Of the taps of all windows.
  double share_inside() const;
  // So many that skipping them pays, as when a wide dilation meets a small image.
  bool reads_many_pads() const { return share_inside() < 0.65; }
  // For each tap and then each of these output pixels, where its input pixel lies, or else `padding`.
  void locate(const float* source, Interval pixels, const float* padding, const float** starts) const;
  // The input pixels, counted through the whole batch, that these output pixels read. Whole lines or slices, unless one
  // to one.
  Interval reads(Interval pixels) const;

  int64_t batch;
  int64_t channels;
  int64_t image_pitch;
  Slide deep;
  Slide down;
  Slide across;
};

}  // namespace sprat::cpu
