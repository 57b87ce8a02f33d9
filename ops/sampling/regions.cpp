// RoiAlign and MaxRoiPool: their shape rules, references and lowerings.
#include "ops/sampling/regions.hpp"

#include <algorithm>

#include "ops/gather.hpp"
#include "ops/lowering.hpp"
#include "ops/reference.hpp"
#include "ops/rules.hpp"

namespace sprat {
namespace {

constexpr int64_t most_sampling_ratio = 1024;
constexpr double lowest = -std::numeric_limits<double>::infinity();

Fact pooled_regions(Facts inputs, const Extents& bins, int entries) {
  const Fact& images = inputs[0];
  const Fact& regions = inputs[1];
  require_float(images);
  require_same_element(inputs.first(2));
  require_rank(images, 4, "the input");
  require(regions.rank() == 2 && may_equal(regions.shape[1], entries),
          "the regions must have the shape [regions, {}], not {}", entries, regions.shape);
  require(bins.rank() == 2 && bins[0] > 0 && bins[1] > 0, "the output's height and width must be positive, not {}",
          bins);
  return {images.element, {regions.shape[0], images.shape[1], bins[0], bins[1]}};
}

// One axis of a bin of RoiAlign.
struct Side {
  std::vector<std::pair<int64_t, double>> taps;
  RoiAlign::Samples samples;
};

double pool_bin(const RoiAlign& op, const Tensor& images, int64_t plane, const Side& down, const Side& across) {
  const bool all_inside = down.samples.all_inside && across.samples.all_inside;
  double sum = 0;
  double maximum = all_inside && !down.taps.empty() && !across.taps.empty() ? lowest : 0;
  for (const auto& [y, y_weight] : down.taps) {
    for (const auto& [x, x_weight] : across.taps) {
      const int64_t offset = (plane * images.extents()[2] + y) * images.extents()[3] + x;
      const double term = y_weight * x_weight * images.get<double>(offset);
      sum += term;
      maximum = wide::max(maximum, term * down.samples.count * across.samples.count);
    }
  }
  return op.maximum ? maximum : sum;
}

// (images, regions [regions, (image, left, top, right, bottom)]). A region is rounded to whole pixels.
struct MaxRoiPool {
  static constexpr std::string_view name = "MaxRoiPool";
  Extents bins;
  float scale = 1;

  Fact infer(Facts inputs) const { return pooled_regions(inputs, bins, 5); }

  // The first pixel of a bin, and the end of its pixels.
  std::pair<int64_t, int64_t> pixels(int axis, int64_t size, float low, float high, int64_t bin) const {
    const float start = std::round(low * scale);
    const float length = std::max(std::round(high * scale) - start + 1, 1.0F) / static_cast<float>(bins[axis]);
    const auto inside = [&](float offset) { return std::clamp<int64_t>(convert<int64_t>(start + offset), 0, size); };
    return {inside(std::floor(static_cast<float>(bin) * length)),
            inside(std::ceil(static_cast<float>(bin + 1) * length))};
  }

  void reference(Tensors inputs, const Tensor& output) const {
    const Extents& sizes = inputs[0].extents();
    const Strided target = Strided::dense(output.extents());
    if (output.count() == 0) return;
    for_each_index({target.extents[0], bins[0], bins[1]}, [&](const Extents& at) {
      const auto entry = [&](int i) { return inputs[1].get<float>(at[0] * 5 + i); };
      const int64_t image = image_in(convert<int64_t>(entry(0)), sizes[0]);
      const auto [top, bottom] = pixels(0, sizes[2], entry(2), entry(4), at[1]);
      const auto [left, right] = pixels(1, sizes[3], entry(1), entry(3), at[2]);
      const int64_t first = target.at({at[0], 0, at[1], at[2]});
      for (int64_t channel = 0; channel < sizes[1]; ++channel) {
        double maximum = top < bottom && left < right ? lowest : 0;
        for (int64_t y = top; y < bottom; ++y) {
          const int64_t line = ((image * sizes[1] + channel) * sizes[2] + y) * sizes[3];
          for (int64_t x = left; x < right; ++x) maximum = wide::max(maximum, inputs[0].get<double>(line + x));
        }
        output.set(first + channel * target.strides[1], maximum);
      }
    });
  }

  bool operator==(const MaxRoiPool&) const = default;
};

}  // namespace

int64_t image_in(int64_t image, int64_t batch) {
  require(image >= 0 && image < batch, "a region lies in image {}, but the batch has {}", image, batch);
  return image;
}

RoiAlign::Samples RoiAlign::sample(int axis, int64_t size, double low, double high, int64_t bin,
                                   const Visitor& visitor) const {
  const double given = (high - low) * scale;
  const double length = (half_pixel ? given : std::max(given, 1.0)) / static_cast<double>(bins[axis]);
  const double start = low * scale - (half_pixel ? 0.5 : 0) + static_cast<double>(bin) * length;
  // In float32, like the scale, whose error must not add a sample.
  Samples samples{sampling_ratio > 0 ? static_cast<double>(sampling_ratio) : std::ceil(static_cast<float>(length))};
  if (!std::isfinite(start) || !std::isfinite(samples.count) || samples.count <= 0 || size == 0) return {};
  const double step = length / samples.count;
  // A region may be vast. Its samples are then over half a pixel apart, so few of them can lie inside.
  const bool is_vast = sampling_ratio == 0 && samples.count > static_cast<double>(2 * size + 8);
  const double first = is_vast ? std::max(std::floor((-1 - start) / step) - 1, 0.0) : 0;
  const int64_t tried = is_vast ? 2 * size + 8 : static_cast<int64_t>(samples.count);
  samples.all_inside = !is_vast;
  for (int64_t i = 0; i < tried && first + static_cast<double>(i) < samples.count; ++i) {
    const double position = start + (first + static_cast<double>(i) + 0.5) * step;
    if (position < -1 || position > static_cast<double>(size)) {
      samples.all_inside = false;
      continue;
    }
    const double inside = std::clamp(position, 0.0, static_cast<double>(size - 1));
    const auto below = static_cast<int64_t>(inside);
    const double fraction = inside - static_cast<double>(below);
    visitor(below, (1 - fraction) / samples.count);
    visitor(std::min(below + 1, size - 1), fraction / samples.count);
  }
  return samples;
}

Fact RoiAlign::infer(Facts inputs) const {
  const Fact result = pooled_regions(inputs, bins, 4);
  require_indices(inputs[2]);
  require(inputs[2].rank() == 1 && may_equal(inputs[2].shape[0], result.shape[0]),
          "the batch indices must have the shape [{}], not {}", result.shape[0], inputs[2].shape);
  require(sampling_ratio >= 0 && sampling_ratio <= most_sampling_ratio,
          "the sampling ratio is {}, but must lie between 0 and {}", sampling_ratio, most_sampling_ratio);
  return result;
}

void RoiAlign::reference(Tensors inputs, const Tensor& output) const {
  if (output.count() == 0) return;
  const Extents& sizes = inputs[0].extents();
  const Strided target = Strided::dense(output.extents());
  for_each_index({target.extents[0], bins[0], bins[1]}, [&](const Extents& at) {
    const auto side = [&](int axis) {
      Side found;
      const auto entry = [&](int i) { return inputs[1].get<double>(at[0] * 4 + i - axis); };
      found.samples = sample(axis, sizes[2 + axis], entry(1), entry(3), at[1 + axis],
                             [&](int64_t source, double weight) { found.taps.emplace_back(source, weight); });
      return found;
    };
    const Side down = side(0);
    const Side across = side(1);
    const int64_t image = image_in(inputs[2].get<int64_t>(at[0]), sizes[0]);
    for (int64_t channel = 0; channel < sizes[1]; ++channel) {
      output.set(target.at({at[0], channel, at[1], at[2]}),
                 pool_bin(*this, inputs[0], image * sizes[1] + channel, down, across));
    }
  });
}

namespace {

Value lower_roi_align(Arguments& call) {
  const RoiAlign op{.bins = {call.integer("output_height", 1), call.integer("output_width", 1)},
                    .sampling_ratio = call.integer("sampling_ratio", 0),
                    .scale = call.real("spatial_scale", 1),
                    .half_pixel = call.version() >= 16 && !call.choice<bool>("coordinate_transformation_mode",
                                                                             {"half_pixel", "output_half_pixel"}),
                    .maximum = call.choice<bool>("mode", {"avg", "max"})};
  return emit(op, call.inputs());
}

Value lower_max_roi_pool(Arguments& call) {
  return emit(MaxRoiPool{call.integers("pooled_shape"), call.real("spatial_scale", 1)}, call.inputs());
}

constexpr Lowering lowerings[] = {
    {"MaxRoiPool", 2, 2, Work::arithmetic, lower_max_roi_pool},
    {"RoiAlign", 3, 3, Work::arithmetic, lower_roi_align},
};

}  // namespace

Lowerings regions_lowerings() { return lowerings; }

}  // namespace sprat
