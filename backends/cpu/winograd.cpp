#include "backends/cpu/winograd.hpp"

#include <cmath>

#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {
namespace {

constexpr float widest_channel_range = 64;

// A channel with far larger weights than most may have values too small for the guard on the input to notice.
bool has_loud_channel(const Panels& plain, int64_t channels) {
  std::vector<float> loudness(channels);
  for (int64_t p = 0; p < plain.count(); ++p) {
    const float* weights = plain.panel(p);
    for (int64_t row = 0; row < plain.depth; ++row) {
      std::array<float, 4> largest{};  // Four at a time, for the vectorizer.
      for (const float* end = weights + plain.width_of(p); weights < end; weights += 4) {
        for (int i = 0; i < 4; ++i) largest[i] = std::max(largest[i], std::abs(weights[i]));
      }
      loudness[row % channels] = std::max(loudness[row % channels], std::ranges::max(largest));
    }
  }
  std::ranges::sort(loudness);
  return loudness.back() > widest_channel_range * loudness[channels * 3 / 4];
}

}  // namespace

bool Winograd::is_safe(const WindowedImage& image) {
  if (image.taps() != taps_) return false;
  std::call_once(once_, [&] { transform_filters(); });
  return transformed_.data != nullptr;
}

void Winograd::transform_filters() {
  const int64_t channels = plain_.depth / taps_;
  if (!plain_.finite || plain_.look_handmade() || has_loud_channel(plain_, channels)) return;
  transformed_.data = reinterpret_cast<float*>(device_.weights.allocate(transformed_.floats())->data);
  parallel(device_.executor, static_cast<double>(transformed_.floats()), plain_.count(), [&](Interval panels, int) {
    for (int64_t p = panels.begin; p < panels.end; ++p) {
      transform_panel(plain_.panel(p), channels * plain_.width_of(p), transformed_.panel(p));
    }
  });
}

}  // namespace sprat::cpu
