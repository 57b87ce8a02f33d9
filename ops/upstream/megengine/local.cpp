// MegEngine's other sliding windows: local and deformable convolutions, patches, and the propagation of masks.
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/shape_rules.hpp"
#include "ops/upstream/checks.hpp"
#include "ops/upstream/convolution.hpp"
#include "ops/upstream/megengine/format.hpp"
#include "ops/upstream/megengine/parameters.hpp"
#include "ops/upstream/megengine/types.hpp"
#include "ops/windows/pool.hpp"

namespace sprat::megengine {
namespace {

Value read_plain_floats(Arguments& call) {
  call.choice("format", {"NCHW"});
  require_floats(call[0], "src");
  require_rank(call[0].fact(), 4, "src");
  return call[0];
}

// As LocalConv takes it. Y and X count the tiles.
Value read_local_filter(Arguments& call, bool is_grouped) {
  return Layout{is_grouped ? "GYXCHWM" : "YXCHWM"}.unblocked(call[1], "GYXCHWM", "filter");
}

// Without `tiles`, each output position has a filter of its own.
Value convolve_locally(Arguments& call, Value filter, const std::optional<Shape>& tiles = {}) {
  const Value x = read_plain_floats(call);
  const Window window = read_undilated(call, kernel_of(filter, 4, 2));
  const Shape positions = between(window.output_shape(x.fact(), 1), 2, 4);
  const Shape wanted = tiles.value_or(positions);
  const Shape given = between(filter.shape(), 1, 3);
  require(std::ranges::equal(given, wanted, may_equal), "filter has weights for {} places, but {} {}", given,
          tiles ? "'spatial_groups_h' and 'spatial_groups_w' are" : "the output's height and width are", wanted);
  const auto divides = [](const Dim& part, const Dim& whole) {
    return may_equal(floor_div(whole, part) * part, whole);
  };
  require(!tiles || std::ranges::equal(wanted, positions, divides),
          "'spatial_groups_h' and 'spatial_groups_w' are {}, but must divide the output's {}", wanted, positions);
  Attributes attributes = window_attributes(window);
  attributes.erase("kernel_shape");
  const Value y = apply_own("LocalConv", {x, filter}, attributes).front();
  return tiles ? y : with_shape(y, joined(between(y.shape(), 0, 2), given), "the output");
}

Value lower_local(Arguments& call) {
  read_data_type(call);
  call.choice("sparse", {"DENSE"});
  const Value filter = read_local_filter(call, false);
  return convolve_locally(call, read_flip(call) ? reversed(filter, {4, 5}) : filter);
}

Value lower_group_local(Arguments& call) {
  call.choice("mode", {"CROSS_CORRELATION"});
  read_grouping(call);  // The filter has groups whatever it says.
  return convolve_locally(call, read_local_filter(call, true));
}

Value lower_local_share(Arguments& call) {
  call.choice("mode", {"CROSS_CORRELATION"});
  const Shape tiles{read_size(call, "spatial_groups_h"), read_size(call, "spatial_groups_w")};
  return convolve_locally(call, read_local_filter(call, read_grouping(call)), tiles);
}

Value lower_deformable_conv(Arguments& call) {
  call.choice("mode", {"CROSS_CORRELATION"});
  const Value x = read_plain_floats(call);
  const Layout layout{read_grouping(call) ? "GMCHW" : "MCHW"};
  const auto [weights, groups] = merge_groups(layout.unblocked(call[1], "GMCHW", "filter"), false);
  const Convolution convolution{read_sliding(call, kernel_of(weights, 2, 2)), groups};
  require_rank(call[2].fact(), 4, "offset");
  const Dim channels = call[2].shape()[1];
  if (!channels.is_known()) {
    fail(ErrorCode::unsupported, "offset has {} channels, but must have a fixed number", channels);
  }
  const int64_t per_group = count_of(joined({2}, convolution.window.kernel));
  require(per_group > 0 && channels.value() > 0 && channels.value() % per_group == 0,
          "offset has {} channels, but must have {} for each deformable group", channels, per_group);
  Attributes attributes = convolution.attributes();
  attributes["offset_group"] = channels.value() / per_group;
  return apply_named("DeformConv", {x, weights, call[2], {}, call[3]}, attributes);
}

Value lower_images2neibs(Arguments& call) {
  require_rank(call[0].fact(), 4, "src");
  const Window window = read_undilated(call, {read_size(call, "window_h", 3), read_size(call, "window_w", 3)});
  return transpose(apply_own("Im2Col", {call[0]}, window_attributes(window)).front(), {0, 1, 4, 5, 2, 3});
}

// A window wholly in the pads has the maximum -infinity, and so gives 0.
Value lower_mask_propagate(Arguments& call) {
  const Value mask = call[0];
  require(is_integer(mask.element()) && mask.rank() == 2, "src is {}, but must be a matrix of integers", mask.fact());
  const Window window = read_sliding(call, {read_size(call, "kernel_h"), read_size(call, "kernel_w")});
  const Value ones = cast(cast(mask, Element::boolean), Element::f32);
  const Value maxima = emit(Pool{Pool::Kind::max, window}, {reshape(ones, joined({1, 1}, mask.shape()))});
  const Value reached = compute(Function::less, {scalar_like(maxima, 0), maxima});
  return reshape(cast(reached, mask.element()), between(maxima.shape(), 2, 4));
}

const Registered<Lowering> lowerings{
    {"ai.sprat.megengine.deformable_conv", 4, 4, Work::arithmetic, lower_deformable_conv},
    {"ai.sprat.megengine.group_local", 2, 2, Work::arithmetic, lower_group_local},
    {"ai.sprat.megengine.images2neibs", 1, 1, Work::movement, lower_images2neibs},
    {"ai.sprat.megengine.local", 2, 2, Work::arithmetic, lower_local},
    {"ai.sprat.megengine.local_share", 2, 2, Work::arithmetic, lower_local_share},
    {"ai.sprat.megengine.local_v1", 2, 2, Work::arithmetic, lower_local},
    {"ai.sprat.megengine.mask_propagate", 1, 1, Work::movement, lower_mask_propagate},
};

}  // namespace
}  // namespace sprat::megengine
