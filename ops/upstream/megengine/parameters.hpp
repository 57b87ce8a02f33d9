// The parameters that several of MegEngine's operators have, checked under the names that a file gives them.
#pragma once

#include "ops/lowering.hpp"
#include "ops/windows/window.hpp"

namespace sprat::megengine {

// At least 1.
int64_t read_size(Arguments& call, std::string_view name, int64_t fallback = 1);
// Positive and finite.
float read_scale(Arguments& call, std::string_view name);

// The pads, strides and dilations, around this kernel.
Window read_sliding(Arguments& call, Extents kernel, int64_t default_stride = 1);
// The same for two axes, where every dilation must be 1.
Window read_undilated(Arguments& call, Extents kernel, int64_t default_stride = 1);
// The sizes of the filter's axes from `first` on.
Extents kernel_of(Value filter, int first, int spatial_axes);

// Whether 'mode' asks for the filter to be flipped.
bool read_flip(Arguments& call);
// Whether 'sparse' gives the filter a leading axis of groups.
bool read_grouping(Arguments& call);

// A filter as [M, C / groups, kernel...], already flipped if 'mode' asks for that.
struct Filter {
  Value weights;
  int64_t groups = 1;
};
// `grouped` is [G, M, C, kernel...].
Filter merge_groups(Value grouped, bool flips);

void require_floats(Value x, std::string_view what);

}  // namespace sprat::megengine
