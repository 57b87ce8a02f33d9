// MegEngine's formats. Each is spelled with Transpose and Reshape alone, so that neighbours' conversions cancel.
#pragma once

#include "ops/lowering.hpp"

namespace sprat::megengine {

// A letter for each axis, and 1 for one of that size. A small letter stands for the lanes of a block, and its capital
// then counts blocks: "NCHWc".
struct Layout {
  std::string axes;
  int64_t block = 1;

  int rank() const { return static_cast<int>(axes.size()); }

  // With one axis for each letter of `order`, of size 1 if the layout has none. `what` names the tensor in messages.
  Value unblocked(Value x, std::string_view order, std::string_view what) const;
  // Data, to channels first and back.
  Value to_canonical(Value x, std::string_view what) const;
  Value from_canonical(Value x) const;
};

std::string to_string(const Layout& layout);  // "[N, C/4, H, W, 4]"

struct Format {
  std::string_view name;
  Layout input;
  Layout output;       // And the bias.
  Layout filter;       // A dense one.
  Layout depthwise;    // Empty unless the format has a filter of its own for that.
  Layout first_layer;  // The filter for a plain NCHW input; empty unless the format takes one.
};

// The parameter 'format', of an operator with 2 or 3 spatial axes.
const Format& read_format(Arguments& call, int spatial_axes = 2);

}  // namespace sprat::megengine
