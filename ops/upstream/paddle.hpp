// Paddle's LoD: the offsets at which the regions of each image start and end.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// (lod, [images, regions]) gives the image of each region.
struct LodToImages {
  static constexpr std::string_view name = "LodToImages";
  static constexpr InputSet shaping = InputSet::from(1);

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const LodToImages&) const = default;
};

}  // namespace sprat
