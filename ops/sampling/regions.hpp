// The operators that cut regions of images into bins. Each gives [regions, channels, bins down, bins across].
#pragma once

#include "ops/core/emitter.hpp"
#include "ops/sampling/bins.hpp"

namespace sprat {

// (images, regions [regions, coordinates], the int64 image of each region[, shifts [regions, 2, parts, parts]])
struct RegionPool {
  enum class Kind : uint8_t {
    align,
    align_max,  // Of the samples' weighted corners.
    max,
    average,
    position_sensitive,  // Output channel c of bin b reads channel c * bins + b.
    deformable,          // Only this and the next may have shifts.
    deformable_count,    // How many samples each bin averages, as one channel.
    perspective,
  };

  Kind kind = Kind::align;
  Extents bins;  // Down and across.
  float scale = 1;
  int64_t sampling_ratio = 0;  // Samples on each axis of a bin. 0 takes one for each pixel.
  bool half_pixel = false;
  float shift_scale = 1;
  bool finite_only = true;  // Or else a region that is not finite gives 0.

  std::string_view name() const;
  int coordinates() const { return kind == Kind::perspective ? 8 : 4; }
  // For concrete inputs.
  geometry::Rules rules(Facts inputs) const;
  // Throws unless each region is valid, and lies in an image of the batch.
  template <class Real>
  void check(const Real* regions, std::span<const int64_t> images, int64_t batch) const;

  // Calls `visitor(std::type_identity<Region>{})` with the type that knows the bins.
  template <class Real>
  auto visit_region(auto visitor) const {
    // clang-format off
    switch (kind) {
      case Kind::align: case Kind::align_max: return visitor(std::type_identity<geometry::AlignedRegion<Real>>{});
      case Kind::max: case Kind::average: return visitor(std::type_identity<geometry::RoundedRegion<Real>>{});
      case Kind::position_sensitive: return visitor(std::type_identity<geometry::SensitiveRegion<Real>>{});
      case Kind::perspective: return visitor(std::type_identity<geometry::Quadrilateral<Real>>{});
      default: return visitor(std::type_identity<geometry::DeformedRegion<Real>>{});
    }
    // clang-format on
  }

  // The images as [batch, the output's channels, bins down, bins across, height, width].
  Strided by_bin(const Strided& images) const;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const RegionPool&) const = default;
};

}  // namespace sprat
