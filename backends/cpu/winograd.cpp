#include "backends/cpu/winograd.hpp"

#include <cmath>

#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {
namespace {

constexpr float widest_channel_range = 64;

// A channel with far larger weights than most may have values too small for the guard on the input to notice.
bool has_loud_channel(const Panels& plain, std::span<float> loudness) {
  const int64_t channels = std::ssize(loudness);
  std::ranges::fill(loudness, 0.0F);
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
  const std::scoped_lock lock(mutex_);
  if (is_judged_) return transformed_.data != nullptr;
  const auto judge = [&](float*, std::span<float> notes) {
    std::vector<float> loudness(plain_.depth / taps_);
    notes[0] = has_safe_filters(loudness) ? 1 : 0;
  };
  const auto transform = [&](float* room, std::span<float>) { transform_filters(room, device_.executor); };
  Weights& weights = device_.weights;
  if (weights.repack(plain_.data, text("safe for {} taps", taps_), {.notes = 1}, judge).notes[0] != 0) {
    const std::string format = text("winograd from {} taps to {}", taps_, transformed_.depth);
    transformed_.data = weights.repack(plain_.data, format, {transformed_.floats()}, transform).floats.data<float>();
  }
  is_judged_ = true;
  return transformed_.data != nullptr;
}

bool Winograd::take_filters(float* plain, float* room, const Workspace& workspace) {
  plain_.data = plain;
  plain_.finite = std::all_of(plain, plain + plain_.floats(), [](float weight) { return std::isfinite(weight); });
  auto* loudness = Scratch(workspace.scratch(0)).rest<float>();
  if (!has_safe_filters({loudness, loudness + plain_.depth / taps_})) return false;
  transform_filters(room, workspace.executor);
  return true;
}

bool Winograd::has_safe_filters(std::span<float> loudness) const {
  return plain_.finite && !plain_.look_handmade() && !has_loud_channel(plain_, loudness);
}

void Winograd::transform_filters(float* room, Executor& executor) {
  const int64_t channels = plain_.depth / taps_;
  transformed_.data = room;
  parallel(executor, static_cast<double>(transformed_.floats()), plain_.count(), [&](Interval panels, int) {
    for (int64_t p = panels.begin; p < panels.end; ++p) {
      transform_panel(plain_.panel(p), channels * plain_.width_of(p), transformed_.panel(p));
    }
  });
}

}  // namespace sprat::cpu
