// Antialiased bilinear resizing: a triangle filter that widens as the picture shrinks.
#include "image/resize.hpp"

#include <algorithm>
#include <cmath>

namespace sprat::command {
namespace {

// The source pixels along one axis that make one target pixel.
struct Taps {
  int64_t first = 0;
  std::vector<float> weights;
};

// `scale` is source pixels for each target pixel. The two axes have the same centre.
std::vector<Taps> taps_along(int64_t source, int64_t target, double scale) {
  const double radius = std::max(scale, 1.0);
  std::vector<Taps> all(target);
  for (int64_t i = 0; i < target; ++i) {
    const double centre = (static_cast<double>(source - 1) + (static_cast<double>((2 * i) + 1 - target) * scale)) / 2;
    const int64_t last = std::min(static_cast<int64_t>(std::floor(centre + radius)), source - 1);
    Taps& taps = all[i];
    taps.first = std::max<int64_t>(static_cast<int64_t>(std::ceil(centre - radius)), 0);
    float sum = 0;
    for (int64_t at = taps.first; at <= last; ++at) {
      sum += taps.weights.emplace_back(1 - (std::abs(static_cast<double>(at) - centre) / radius));
    }
    for (float& weight : taps.weights) weight /= sum;
  }
  return all;
}

template <class PixelAt>
Channels blend(const Taps& taps, const PixelAt& pixel_at) {
  Channels sum{};
  int64_t at = taps.first;
  for (const float weight : taps.weights) {
    const auto* pixel = pixel_at(at++);
    for (int channel = 0; channel < 3; ++channel) sum[channel] += weight * static_cast<float>(pixel[channel]);
  }
  return sum;
}

}  // namespace

std::vector<Channels> resize(const Image& image, ImageSize target, std::optional<double> crop) {
  const ImageSize source = image.size();
  double x_scale = static_cast<double>(source.width) / static_cast<double>(target.width);
  double y_scale = static_cast<double>(source.height) / static_cast<double>(target.height);
  if (crop) x_scale = y_scale = *crop * std::min(x_scale, y_scale);
  const std::vector<Taps> columns = taps_along(source.width, target.width, x_scale);

  std::vector<Channels> pixels;
  pixels.reserve(target.width * target.height);
  std::vector<Channels> row(source.width);  // One target row, before it is resized along x.
  for (const Taps& rows : taps_along(source.height, target.height, y_scale)) {
    for (int64_t x = 0; x < source.width; ++x) row[x] = blend(rows, [&](int64_t y) { return image.pixel(x, y); });
    for (const Taps& taps : columns) {
      for (float& value : pixels.emplace_back(blend(taps, [&](int64_t x) { return row[x].data(); }))) {
        value /= Image::white;
      }
    }
  }
  return pixels;
}

}  // namespace sprat::command
