// Makes a picture into the tensor that a model's input wants.
#include "image/to_tensor.hpp"

#include <algorithm>
#include <cmath>

#include "text.hpp"

namespace sprat::command {
namespace {

// How an input holds a picture.
struct Layout {
  bool has_batch = true;
  bool channels_last = false;
  int64_t channels = 3;
  std::optional<int64_t> width;
  std::optional<int64_t> height;
};

Layout layout_of(const Port& port) {
  if (!port.shape) return {};
  const std::vector<Dim>& shape = *port.shape;
  if (shape.size() == 3 || shape.size() == 4) {
    const bool has_batch = shape.size() == 4;
    const auto first = shape[shape.size() - 3].size;
    const auto middle = shape[shape.size() - 2].size;
    const auto last = shape.back().size;
    const auto is_channels = [](std::optional<int64_t> size) { return size == 1 || size == 3; };
    if (is_channels(first)) return {has_batch, false, first.value_or(3), last, middle};
    if (is_channels(last)) return {has_batch, true, last.value_or(3), middle, first};
    if (!first) return {has_batch, false, 3, last, middle};
  }
  fail("input '{}' is {}; an image needs [N, C, H, W] or [N, H, W, C], with or without N, and 1 or 3 channels",
       port.name, to_string(port));
}

// A side that the model leaves free keeps the picture's proportions.
ImageSize size_for(const Layout& layout, ImageSize source) {
  const auto scaled = [](int64_t side, int64_t to, int64_t from) {
    const double length = static_cast<double>(side) * static_cast<double>(to) / static_cast<double>(from);
    return std::max<int64_t>(std::llround(length), 1);
  };
  if (layout.width && layout.height) return {*layout.width, *layout.height};
  if (layout.width) return {*layout.width, scaled(source.height, *layout.width, source.width)};
  if (layout.height) return {scaled(source.width, *layout.height, source.height), *layout.height};
  return source;
}

// The pixel's channels in the tensor's order. Grey is ITU-R BT.601 luma.
Channels arrange(Channels rgb, const Layout& layout, bool bgr) {
  if (layout.channels == 1) return {(0.299F * rgb[0]) + (0.587F * rgb[1]) + (0.114F * rgb[2])};
  if (bgr) std::swap(rgb[0], rgb[2]);
  return rgb;
}

std::vector<int64_t> shape_of(const Layout& layout, ImageSize size) {
  std::vector<int64_t> shape{size.height, size.width};
  shape.insert(layout.channels_last ? shape.end() : shape.begin(), layout.channels);
  if (layout.has_batch) shape.insert(shape.begin(), 1);
  return shape;
}

}  // namespace

Tensor image_to_tensor(const Image& image, const Port& port, const ImageOptions& options) {
  const Layout layout = layout_of(port);
  const ImageSize size = options.size.value_or(size_for(layout, image.size()));
  if (!is_within_limits(size)) {
    fail("input '{}' needs an image of {}x{}; expected {}", port.name, size.width, size.height, image_limits());
  }
  const Element element = port.element == Element::unknown ? Element::f32 : port.element;
  const float white = options.white.value_or(is_float(element) ? 1 : 255);

  const std::vector<Channels> pixels = resize(image, size, options.crop);
  const size_t channels = layout.channels;
  std::vector<float> values(pixels.size() * channels);
  for (size_t i = 0; i < pixels.size(); ++i) {
    const Channels pixel = arrange(pixels[i], layout, options.bgr);
    for (size_t c = 0; c < channels; ++c) {
      const float value = ((pixel[c] * white) - options.mean[c]) / options.deviation[c];
      const size_t at = layout.channels_last ? (i * channels) + c : (c * pixels.size()) + i;
      values[at] = is_float(element) ? value : std::round(value);
    }
  }
  return Tensor::copy(view(values, shape_of(layout, size)), element);
}

}  // namespace sprat::command
