// Resampling, one axis after another.
#pragma once

#include "ops/core/counted.hpp"
#include "ops/core/emitter.hpp"

namespace sprat {

// How one axis is resampled: output i is the sum over t < width of weights[i * width + t] * input[sources[i * width +
// t]].
struct Taps {
  int64_t width = 1;
  CountedVector<int64_t> sources;
  CountedVector<double> weights;
  // Outputs that fall outside the input, and take the extrapolation value. Empty if there are none.
  CountedVector<bool> outside;

  bool is_identity(int64_t input_size) const;
};

// The weight that Keys' cubic, with the coefficient `a`, gives an element at this distance.
double cubic_weight(double distance, double a);

// (data, target[, region]). The target holds float scales or integer sizes, one for each of `axes`.
struct Resize {
  enum class Mode : uint8_t { nearest, linear, cubic };
  enum class Coordinates : uint8_t {
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    align_corners,
    asymmetric,
    tf_half_pixel_for_nn,
    tf_crop_and_resize,
  };
  // `by_scale` is the rule before opset 11: floor where an axis grows, and ceil where it shrinks.
  enum class Rounding : uint8_t { round_prefer_floor, round_prefer_ceil, floor, ceil, by_scale };
  enum class Aspect : uint8_t { stretch, not_larger, not_smaller };

  static constexpr std::string_view name = "Resize";
  static constexpr InputSet shaping = InputSet::from(1);
  Extents axes;
  Mode mode = Mode::nearest;
  Coordinates coordinates = Coordinates::half_pixel;
  Rounding rounding = Rounding::round_prefer_floor;
  Aspect aspect = Aspect::stretch;
  bool antialias = false;
  bool exclude_outside = false;
  float cubic_coefficient = -0.75F;
  float extrapolation = 0;

  // For any axis of the data. The facts are concrete.
  Taps taps(Facts inputs, int axis) const;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Resize&) const = default;
};

}  // namespace sprat
