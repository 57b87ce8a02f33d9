#include "backends/cpu/image.hpp"

#include <array>

namespace sprat::cpu {

WindowedImage::WindowedImage(const View& input, const Window& window, const Extents& output)
    : batch(input.extents[0]), channels(input.extents[1]), image_pitch(input.strides[0]) {
  const Window given = window.resolved(input.extents);
  const std::array slides{&across, &down, &deep};
  for (int axis = 0; axis < given.rank(); ++axis) {
    *slides.at(given.rank() - 1 - axis) = Slide{.input = input.extents[2 + axis],
                                                .output = output[2 + axis],
                                                .taps = given.kernel[axis],
                                                .stride = given.strides[axis],
                                                .dilation = given.dilations[axis],
                                                .pad = given.pads_before[axis],
                                                .pitch = input.strides[2 + axis]};
  }
}

double WindowedImage::share_inside() const {
  double share = 1;
  for (const Slide& slide : {deep, down, across}) {
    double inside = 0;
    for (int64_t tap = 0; tap < slide.taps; ++tap) inside += static_cast<double>(slide.outputs_inside(tap).size());
    share *= inside / static_cast<double>(slide.taps) / static_cast<double>(slide.output);
  }
  return share;
}

Interval WindowedImage::reads(Interval pixels) const {
  if (is_pointwise()) return pixels;
  // Layers are the slices of a volume, or the lines of an image.
  const bool is_flat = deep.input == 1 && deep.output == 1;
  const Slide& outer = is_flat ? down : deep;
  const int64_t layer_outputs = across.output * (is_flat ? 1 : down.output);
  const int64_t layer_inputs = across.input * (is_flat ? 1 : down.input);
  const auto input_layer = [&](int64_t pixel, int64_t tap, int64_t past) {
    const int64_t layer = pixel / layer_outputs;
    return layer / outer.output * outer.input +
           std::clamp<int64_t>(outer.position(layer % outer.output, tap) + past, 0, outer.input);
  };
  return {input_layer(pixels.begin, 0, 0) * layer_inputs,
          input_layer(pixels.end - 1, outer.taps - 1, 1) * layer_inputs};
}

void WindowedImage::locate(const float* source, Interval pixels, const float* padding, const float** starts) const {
  const int64_t step = across.stride * across.pitch;
  for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
    const int64_t line = pixel / across.output;
    const int64_t y = line % down.output;
    const int64_t z = line / down.output % deep.output;
    const float* origin = source + line / down.output / deep.output * image_pitch;
    const Interval run{pixel - line * across.output, std::min(across.output, pixels.end - line * across.output)};
    const Interval slices = deep.taps_inside(z);
    const Interval rows = down.taps_inside(y);
    for (int64_t tap_x = 0; tap_x < across.taps; ++tap_x) {
      const Interval inside = across.outputs_inside(tap_x);
      const float** entries = starts + tap_x * pixels.size() + pixel - pixels.begin;
      for (int64_t tap_z = 0; tap_z < deep.taps; ++tap_z) {
        for (int64_t tap_y = 0; tap_y < down.taps; ++tap_y, entries += across.taps * pixels.size()) {
          const float** entry = entries;
          int64_t x = run.begin;
          if (tap_z >= slices.begin && tap_z < slices.end && tap_y >= rows.begin && tap_y < rows.end) {
            for (; x < std::min(run.end, inside.begin); ++x) *entry++ = padding;
            const float* start = origin + deep.position(z, tap_z) * deep.pitch + down.position(y, tap_y) * down.pitch +
                                 across.position(x, tap_x) * across.pitch;
            for (const int64_t end = std::min(run.end, inside.end); x < end; ++x, start += step) *entry++ = start;
          }
          for (; x < run.end; ++x) *entry++ = padding;
        }
      }
    }
    pixel += run.size();
  }
}

}  // namespace sprat::cpu
