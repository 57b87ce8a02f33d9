// libnd4j's pools and their gradients, and its other maxima: dilation2d and ismax.
#include <algorithm>

#include "ops/indexing/gather.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reductions/normalize.hpp"
#include "ops/shape_rules.hpp"
#include "ops/upstream/convolution.hpp"
#include "ops/upstream/libnd4j/arguments.hpp"
#include "ops/windows/pool.hpp"

namespace sprat::libnd4j {
namespace {

enum class Kind : uint8_t { max, average, norm };

// A pool over the first input.
struct Pooling {
  AxisOrder order;
  Window window;
  Border unread;
  Value x;  // Canonical, and without what is unread.
};

Pooling read_pooling(const ArgumentLists& arguments, const AxisOrder& order, Value x) {
  const Window window = read_window(arguments, arguments.per_axis('k', order.rank() - 2, 1), read_mode(arguments));
  const Border unread = skipped(window, x.shape(), order, "x");
  return {order, window, unread, order.to_canonical(unread.removed_from(x, order), "x")};
}

std::string canonical_name(Kind kind) {
  if (kind == Kind::max) return "MaxPool";
  return kind == Kind::average ? "AveragePool" : "LpPool";
}

Attributes canonical_attributes(Kind kind, const Window& window, const ArgumentLists& arguments) {
  Attributes attributes = window_attributes(window);
  if (kind == Kind::norm) attributes["p"] = arguments.integer("extra", 1);
  if (kind == Kind::average) {
    attributes["count_include_pad"] = int64_t{arguments.code("extra", {"pads not counted", "pads counted"})};
  }
  return attributes;
}

template <int rank, Kind kind>
Value lower_pool(Arguments& call) {
  const ArgumentLists arguments(call, base_list(rank) + " extra layout?");
  const Pooling pool = read_pooling(arguments, read_layout(arguments, rank), call[0]);
  return pool.order.from_canonical(
      apply_named(canonical_name(kind), {pool.x}, canonical_attributes(kind, pool.window, arguments)));
}

template <int rank, Kind kind>
Value lower_pool_bp(Arguments& call) {
  // The float of a norm, an epsilon, has no effect.
  const ArgumentLists arguments(call, base_list(rank) + " extra layout?", kind == Kind::norm ? 1 : 0);
  const auto [order, window, unread, x] = read_pooling(arguments, read_layout(arguments, rank), call[0]);
  check_types(call[0], "x", call[1], "dy");
  check_shape(call[1], window_positions(window, call[0].shape(), order, "x"), "dy");
  const Values dx = apply_own(canonical_name(kind) + "Grad", {x, order.to_canonical(call[1], "dy")},
                              canonical_attributes(kind, window, arguments));
  return unread.added_to(order.from_canonical(dx.front()), order);
}

Values lower_max_pool_with_argmax(Arguments& call) {
  Emitter& emitter = call.emitter();
  const auto [order, window, unread, x] =
      read_pooling(ArgumentLists(call, base_list(2)), AxisOrder::channels_first(4), call[0]);
  const Value values = emit(Pool{Pool::Kind::max, window}, {x});
  if (call.output_count() == 1) return {values};
  const Value image_size = emitter.sizes({between(x.shape(), 1, 4).count()});
  const Value indices = compute(Function::mod, {emit(MaxPoolIndices{window}, {x}), image_size});
  if (x == call[0]) return {values, indices};
  // The indices count in the whole image, of which the pool saw a part.
  const Shape whole = joined({1}, between(call[0].shape(), 1, 4));
  const Value places = unread.removed_from(reshape(count_up(emitter, whole.count()), whole), order);
  return {values, gather(reshape(places, {places.shape().count()}), indices, 0)};
}

Extents constant_steps(Value steps, std::string_view what) {
  require(bool(steps), "the input {} is missing", what);
  const std::optional<Extents> known = steps.fact().integers();
  require(steps.rank() == 1 && known.has_value(), "{} is {}, but must be a constant vector of integers", what,
          steps.fact());
  return *known;
}

Value lower_dilation(Arguments& call) {
  const AxisOrder order = AxisOrder::channels_last(4);
  const bool steps_are_inputs = call[2] || call[3];
  const ArgumentLists arguments(call, steps_are_inputs ? "mode" : "mode rN rH rW rC sN sH sW sC");
  const auto steps = [&](size_t input, int first_argument, std::string_view what) {
    if (steps_are_inputs) return image_steps(constant_steps(call[input], what), order, what);
    return image_steps(between(call.integers("iargs"), first_argument, first_argument + 4), order, what);
  };
  const auto padding = arguments.integer("mode") == 1 ? Window::Padding::same_upper : Window::Padding::given;
  const Window window{{}, steps(3, 5, "strides"), steps(2, 1, "rates"), {0, 0}, {0, 0}, padding};
  const Value x = order.to_canonical(call[0], "x");
  const Value w = AxisOrder{{2, 0, 1}}.to_canonical(call[1], "w");
  require(may_equal(x.shape()[1], w.shape()[0]), "x has {} channels, but w has the shape {}", x.shape()[1],
          call[1].shape());
  return order.from_canonical(apply_own("Dilation2D", {x, w}, window_attributes(window)).front());
}

Value lower_is_max(Arguments& call) {
  const Value x = call[0];
  read_floats(call, 0);
  require_number(x.fact());
  Extents axes = call.has("iargs") ? call.integers("iargs") : Extents();
  if (x.rank() == 0) return scalar_like(x, 1);
  for (int i = 0; i < axes.rank(); ++i) in_range(axes[i], text("the axis iargs[{}]", i), -x.rank(), x.rank() - 1);
  axes = axes.empty() ? all_axes(x.rank()) : distinct_axes(axes, x.rank());
  // The axes gather behind the first of them, so that adjacent ones need not move.
  const auto first = static_cast<int>(std::ranges::min(axes));
  const int end = first + axes.rank();
  AxisOrder order{all_axes(x.rank())};
  std::stable_partition(order.axes.begin() + first, order.axes.end(),
                        [&](int64_t axis) { return contains(axes, axis); });
  const Value gathered = order.to_canonical(x, "x");
  const Shape& shape = gathered.shape();
  const Value lanes = reshape(gathered, {between(shape, 0, first).count(), between(shape, first, end).count(),
                                         between(shape, end, x.rank()).count()});
  return order.from_canonical(reshape(hardmax(lanes, 1), shape));
}

const Registered<Lowering> lowerings{
    {"ai.sprat.libnd4j.avgpool2d", 1, 1, Work::arithmetic, lower_pool<2, Kind::average>},
    {"ai.sprat.libnd4j.avgpool2d_bp", 2, 2, Work::arithmetic, lower_pool_bp<2, Kind::average>},
    {"ai.sprat.libnd4j.avgpool3dnew", 1, 1, Work::arithmetic, lower_pool<3, Kind::average>},
    {"ai.sprat.libnd4j.avgpool3dnew_bp", 2, 2, Work::arithmetic, lower_pool_bp<3, Kind::average>},
    {"ai.sprat.libnd4j.dilation2d", 2, 4, Work::movement, lower_dilation},  // Dilation2D must see the file's type.
    {"ai.sprat.libnd4j.ismax", 1, 1, Work::arithmetic, lower_is_max},
    {"ai.sprat.libnd4j.max_pool_with_argmax", 1, 1, Work::arithmetic, lower_max_pool_with_argmax},
    {"ai.sprat.libnd4j.maxpool2d", 1, 1, Work::arithmetic, lower_pool<2, Kind::max>},
    {"ai.sprat.libnd4j.maxpool2d_bp", 2, 2, Work::arithmetic, lower_pool_bp<2, Kind::max>},
    {"ai.sprat.libnd4j.maxpool3dnew", 1, 1, Work::arithmetic, lower_pool<3, Kind::max>},
    {"ai.sprat.libnd4j.maxpool3dnew_bp", 2, 2, Work::arithmetic, lower_pool_bp<3, Kind::max>},
    {"ai.sprat.libnd4j.pnormpool2d", 1, 1, Work::arithmetic, lower_pool<2, Kind::norm>},
    {"ai.sprat.libnd4j.pnormpool2d_bp", 2, 2, Work::arithmetic, lower_pool_bp<2, Kind::norm>},
};

}  // namespace
}  // namespace sprat::libnd4j
