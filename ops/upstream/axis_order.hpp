// The orders in which other systems keep the axes of data and filters, and the way to the canonical one and back.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// Canonical data is [N, C, spatial...], and a canonical filter is [M, C, kernel...].
struct AxisOrder {
  Extents axes;  // Canonical axis i is axis `axes[i]` upstream.

  static AxisOrder channels_first(int rank);  // The canonical order itself.
  static AxisOrder channels_last(int rank);   // [N, spatial..., C] or [M, kernel..., C]
  static AxisOrder kernel_first(int rank);    // [kernel..., C, M]

  int rank() const { return axes.rank(); }
  int channel_axis() const { return static_cast<int>(axes[1]); }
  int spatial_axis(int i) const { return static_cast<int>(axes[i + 2]); }
  AxisOrder inverse() const;

  // `what` names the tensor if its rank is wrong.
  Value to_canonical(Value x, std::string_view what) const;
  Value from_canonical(Value x) const;
  Shape to_canonical(const Shape& shape, std::string_view what) const;
  Shape from_canonical(const Shape& shape) const;

  bool operator==(const AxisOrder&) const = default;
};

// Positions before and after an image, on each spatial axis.
struct Border {
  Shape before;
  Shape after;

  // A negative amount crops.
  Value added_to(Value image, const AxisOrder& order, double filler = 0) const;
  // A view. No amount is negative.
  Value removed_from(Value image, const AxisOrder& order) const;
};

// `x` with the order along each of these axes reversed.
Value reversed(Value x, const Extents& axes);
// A canonical filter with its kernel axes reversed.
Value flip(Value filter);

}  // namespace sprat
