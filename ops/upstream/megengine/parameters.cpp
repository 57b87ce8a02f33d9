// Reads windows, sizes and scales.
#include "ops/upstream/megengine/parameters.hpp"

#include <cmath>

#include "ops/movement/shapes.hpp"
#include "ops/shape_rules.hpp"
#include "ops/upstream/checks.hpp"

namespace sprat::megengine {
namespace {

struct AxisNames {
  std::string_view pad;
  std::string_view stride;
  std::string_view dilation;
};

constexpr AxisNames axis_names[] = {
    {"pad_d", "stride_d", "dilate_d"}, {"pad_h", "stride_h", "dilate_h"}, {"pad_w", "stride_w", "dilate_w"}};

int64_t read_at_least(Arguments& call, std::string_view name, int64_t fallback, int64_t least) {
  return in_range(call.integer(name, fallback), text("'{}'", name), least);
}

}  // namespace

int64_t read_size(Arguments& call, std::string_view name, int64_t fallback) {
  return read_at_least(call, name, fallback, 1);
}

float read_scale(Arguments& call, std::string_view name) {
  const float scale = call.real(name, 1);
  require(scale > 0 && std::isfinite(scale), "'{}' is {}, but must be positive and finite", name, scale);
  return scale;
}

Window read_sliding(Arguments& call, Extents kernel, int64_t default_stride) {
  call.ignore({"compute_mode", "execution_policy", "output_block_size"});
  Window window{std::move(kernel)};
  for (const AxisNames& names : std::span(axis_names).last(window.rank())) {
    window.pads_before.push_back(read_at_least(call, names.pad, 0, 0));
    window.strides.push_back(read_size(call, names.stride, default_stride));
    window.dilations.push_back(read_size(call, names.dilation));
  }
  window.pads_after = window.pads_before;
  return window;
}

Window read_undilated(Arguments& call, Extents kernel, int64_t default_stride) {
  Window window = read_sliding(call, std::move(kernel), default_stride);
  require(window.dilations == Extents{1, 1}, "'dilate_h' and 'dilate_w' are {}, but must be 1", window.dilations);
  return window;
}

Extents kernel_of(Value filter, int first, int spatial_axes) {
  return fixed_kernel(between(filter.shape(), first, first + spatial_axes));
}

bool read_flip(Arguments& call) { return call.choice<bool>("mode", {"CROSS_CORRELATION", "CONVOLUTION"}); }

bool read_grouping(Arguments& call) { return call.choice<bool>("sparse", {"DENSE", "GROUP"}); }

Filter merge_groups(Value grouped, bool flips) {
  const Shape& shape = grouped.shape();
  if (!shape[0].is_known()) {
    fail(ErrorCode::unsupported, "the filter has {} groups, but must have a fixed number", shape[0]);
  }
  require(shape[0] != 0, "filter has no groups, but must have at least 1");
  const Value weights = reshape(grouped, joined({shape[0] * shape[1]}, between(shape, 2, shape.rank())));
  return {flips ? flip(weights) : weights, shape[0].value()};
}

void require_floats(Value x, std::string_view what) {
  require(is_float(x.element()), "{} is {}, but must be a float", what, x.element());
}

}  // namespace sprat::megengine
