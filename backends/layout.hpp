// Layouts. Operators are logical; a layout is only the order of a tensor's axes in memory, outermost first.
#pragma once

#include "ops/core/extents.hpp"

namespace sprat {

// How closely a kernel needs a tensor to follow an order. The looser the fit, the more views need no copy.
enum class Fit : uint8_t {
  dense,  // No gaps.
  rows,   // The innermost axis is contiguous, and all the others together have one pitch.
  lanes,  // The innermost axis is contiguous.
  any,
};

bool fits(const Strided& layout, const Extents& order, Fit fit);

// Batch, the spatial axes, then channels.
Extents channels_last(int rank);

// The order that the strides show. Axes whose stride says nothing keep their logical place.
Extents order_of(const Strided& layout);

// `order` with `axis` moved to the end.
Extents with_innermost(Extents order, int64_t axis);

// An order in which a dense copy of `layout` can be reshaped to `target`, as close to the present one as may be.
Extents order_for_reshape(const Strided& layout, const Extents& target);

}  // namespace sprat
