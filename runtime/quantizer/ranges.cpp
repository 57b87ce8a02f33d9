#include "runtime/quantizer/ranges.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

namespace sprat::quantizer {
namespace {

constexpr int largest_byte = 255;

}  // namespace

Grid Grid::over(float low, float high, int largest_code) {
  const double below = -std::min(low, 0.F);
  const float scale = std::max<float>((below + std::max(high, 0.F)) / largest_code, least_scale);
  return {scale, std::min<int>(std::rint(below / scale), largest_code)};
}

void Histogram::add(std::span<const float> values) {
  float low = low_;
  float high = high_;
  for (const float x : values) {
    ++counts_[std::bit_cast<uint32_t>(x) >> (32 - bin_bits)];
    low = std::min(low, x);
    high = std::max(high, x);
  }
  low_ = low;
  high_ = high;
}

void Histogram::add(const Histogram& other) {
  std::ranges::transform(counts_, other.counts_, counts_.begin(), std::plus());
  low_ = std::min(low_, other.low_);
  high_ = std::max(high_, other.high_);
}

bool Histogram::is_finite() const {
  return std::ranges::all_of(bins(), [](const Bin& bin) { return std::isfinite(bin.middle); });
}

std::vector<Histogram::Bin> Histogram::bins() const {
  std::vector<Bin> bins;
  const auto add_bin = [&](uint32_t index) {
    if (counts_[index] == 0) return;
    const auto middle = std::bit_cast<float>((2 * index + 1) << (31 - bin_bits));
    bins.push_back({std::clamp(middle, low_, high_), static_cast<double>(counts_[index])});
  };
  const uint32_t first_negative = counts_.size() / 2;
  for (uint32_t index = counts_.size() - 1; index >= first_negative; --index) add_bin(index);
  for (uint32_t index = 0; index < first_negative; ++index) add_bin(index);
  return bins;
}

Grid Histogram::grid(RangeMethod method, double percentile) const {
  if (method == RangeMethod::minmax) return Grid::over(low_, high_, largest_byte);
  return method == RangeMethod::percentile ? percentile_grid(percentile) : least_error_grid();
}

Grid Histogram::percentile_grid(double percentile) const {
  const std::vector<Bin> all = bins();
  double total = 0;
  for (const Bin& bin : all) total += bin.count;
  // Where the tail ends that may be clipped. If nothing is, the exact extreme is better than its bin's middle.
  const auto edge = [&](const auto& inward, float extreme) {
    double clipped = 0;
    for (const Bin& bin : inward) {
      if (clipped + bin.count > total * (1 - percentile / 100)) return clipped == 0 ? extreme : bin.middle;
      clipped += bin.count;
    }
    return extreme;
  };
  return Grid::over(edge(all, low_), edge(std::views::reverse(all), high_), largest_byte);
}

Grid Histogram::least_error_grid() const {
  const std::vector<Bin> all = bins();
  const auto error_of = [&](float low, float high) {
    const double step = Grid::over(low, high, largest_byte).scale;
    double error = 0;
    for (const auto [x, count] : all) {
      const double clipped = x - std::clamp(x, low, high);
      error += count * (clipped * clipped + std::min(static_cast<double>(x) * x, step * step / 12));
    }
    return error;
  };
  // Each end in turn is drawn in by up to 6 octaves, while the other stays.
  const auto best_end = [](float extreme, const auto& error_at) {
    std::pair best(error_at(extreme), extreme);
    for (int step = 1; step <= 96 && extreme != 0; ++step) {
      const float end = extreme * std::exp2(static_cast<float>(-step) / 16);
      best = std::min(best, {error_at(end), end});
    }
    return best.second;
  };
  float low = low_;
  float high = high_;
  for (int round = 0; round < 2; ++round) {
    high = best_end(high_, [&](float end) { return error_of(low, end); });
    low = best_end(low_, [&](float end) { return error_of(end, high); });
  }
  return Grid::over(low, high, largest_byte);
}

}  // namespace sprat::quantizer
