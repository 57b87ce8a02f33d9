#include "backends/cpu/image.hpp"

namespace sprat::cpu {

WindowedImage::WindowedImage(const View& input, const Window& window, const Extents& output)
    : batch(input.extents[0]), channels(input.extents[1]), image_pitch(input.strides[0]) {
  const Window given = window.resolved(input.extents);
  for (int axis = 0; axis < given.rank(); ++axis) {
    (axis == given.rank() - 1 ? across : down) = Slide{.input = input.extents[2 + axis],
                                                       .output = output[2 + axis],
                                                       .taps = given.kernel[axis],
                                                       .stride = given.strides[axis],
                                                       .dilation = given.dilations[axis],
                                                       .pad = given.pads_before[axis],
                                                       .pitch = input.strides[2 + axis]};
  }
}

Interval WindowedImage::reads(Interval pixels) const {
  if (is_pointwise()) return pixels;
  const auto input_line = [&](int64_t pixel, int64_t tap, int64_t past) {
    const int64_t line = pixel / across.output;
    return line / down.output * down.input +
           std::clamp<int64_t>(down.position(line % down.output, tap) + past, 0, down.input);
  };
  return {input_line(pixels.begin, 0, 0) * across.input, input_line(pixels.end - 1, down.taps - 1, 1) * across.input};
}

void WindowedImage::locate(const float* source, Interval pixels, const float* padding, const float** starts) const {
  const int64_t step = across.stride * across.pitch;
  for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
    const int64_t line = pixel / across.output;
    const int64_t y = line % down.output;
    const float* origin = source + line / down.output * image_pitch;
    const Interval run{pixel - line * across.output, std::min(across.output, pixels.end - line * across.output)};
    const Interval rows = down.taps_inside(y);
    for (int64_t tap_x = 0; tap_x < across.taps; ++tap_x) {
      const Interval inside = across.outputs_inside(tap_x);
      for (int64_t tap_y = 0; tap_y < down.taps; ++tap_y) {
        const float** entry = starts + (tap_y * across.taps + tap_x) * pixels.size() + pixel - pixels.begin;
        int64_t x = run.begin;
        if (tap_y >= rows.begin && tap_y < rows.end) {
          for (; x < std::min(run.end, inside.begin); ++x) *entry++ = padding;
          const float* start = origin + down.position(y, tap_y) * down.pitch + across.position(x, tap_x) * across.pitch;
          for (const int64_t end = std::min(run.end, inside.end); x < end; ++x, start += step) *entry++ = start;
        }
        for (; x < run.end; ++x) *entry++ = padding;
      }
    }
    pixel += run.size();
  }
}

}  // namespace sprat::cpu
