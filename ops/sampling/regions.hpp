// Pools that cut regions of images into bins. Each gives [regions, channels, bins down, bins across].
#pragma once

#include <functional>

#include "ops/core/emitter.hpp"

namespace sprat {

// (images, regions [regions, (left, top, right, bottom)], the image of each region)
struct RoiAlign {
  // Takes a position on an axis, and its weight in the bin's average.
  using Visitor = std::function<void(int64_t source, double weight)>;
  struct Samples {
    double count = 0;
    bool all_inside = true;  // The others are 0.
  };

  static constexpr std::string_view name = "RoiAlign";
  Extents bins;                // Down and across.
  int64_t sampling_ratio = 0;  // Samples on each axis of a bin. 0 takes one for each pixel.
  float scale = 1;
  bool half_pixel = true;
  bool maximum = false;  // Of the samples' weighted corners, in place of their average.

  // Visits both neighbours of each of a bin's samples that lie on an axis of this size. The region spans `low` to
  // `high`.
  Samples sample(int axis, int64_t size, double low, double high, int64_t bin, const Visitor& visitor) const;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const RoiAlign&) const = default;
};

// Throws unless a region's image is in the batch.
int64_t image_in(int64_t image, int64_t batch);

}  // namespace sprat
