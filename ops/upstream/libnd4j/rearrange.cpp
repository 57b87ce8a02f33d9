// libnd4j's operators that repeat pixels, im2col and upsampling, and those that sum the repeats again.
#include <algorithm>

#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/sampling/resize.hpp"
#include "ops/shape_rules.hpp"
#include "ops/upstream/convolution.hpp"
#include "ops/upstream/libnd4j/arguments.hpp"
#include "ops/windows/pool.hpp"

namespace sprat::libnd4j {
namespace {

AxisOrder nchw() { return AxisOrder::channels_first(4); }

// Gives the window the pads behind with which it has so many positions in the image. Pads that no window can state,
// because they are free or cut positions off, are taken out of it and returned.
Border fit_pads(Window& window, const Shape& image, const Shape& positions) {
  Border rest{{0, 0}, {0, 0}};
  window.padding = Window::Padding::given;
  for (int i = 0; i < 2; ++i) {
    const Dim after = (positions[i] - 1) * window.strides[i] + window.span(i) - image[i] - window.pads_before[i];
    const bool fits = after.is_known() && after.value() > -window.strides[i];
    window.pads_after[i] = fits ? std::max<int64_t>(after.value(), 0) : 0;
    if (fits) continue;
    rest.before[i] = std::exchange(window.pads_before[i], 0);
    rest.after[i] = after;
  }
  return rest;
}

// SAME sets only the number of positions: the pads in front remain.
Window read_column_window(const ArgumentLists& arguments) {
  Window window = read_window(arguments, arguments.per_axis('k', 2, 1), Mode::explicit_pads);
  if (read_mode(arguments) == Mode::same) window.padding = Window::Padding::same_upper;
  return window;
}

Shape last_two(const Shape& shape) { return between(shape, shape.rank() - 2, shape.rank()); }

Value lower_im2col(Arguments& call) {
  const ArgumentLists arguments(call, base_list(2), 1);
  Window window = read_column_window(arguments);
  Value x = call[0];
  const Shape positions = last_two(window_positions(window, x.shape(), nchw(), "x"));
  if (window.padding != Window::Padding::given) {
    x = fit_pads(window, last_two(x.shape()), positions).added_to(x, nchw(), arguments.first_float());
  }
  Attributes attributes = window_attributes(window);
  attributes["pad_value"] = arguments.first_float();
  return apply_own("Im2Col", {x}, std::move(attributes)).front();
}

// Sums [N, C, kH, kW, OH, OW] into images of these two sizes.
Value fold(Value columns, Window window, Shape image) {
  Emitter& emitter = columns.emitter();
  const Shape& shape = columns.shape();
  Border rest = fit_pads(window, image, last_two(shape));
  for (int i = 0; i < 2; ++i) {
    image[i] = image[i] + rest.before[i] + rest.after[i];
    rest.before[i] = 0 - rest.before[i];
    rest.after[i] = 0 - rest.after[i];
  }
  const Value matrices = reshape(columns, {shape[0], between(shape, 1, 4).count(), last_two(shape).count()});
  const Value kernel = constant_list(emitter, std::exchange(window.kernel, {}));
  return rest.added_to(apply_named("Col2Im", {matrices, emitter.sizes(image), kernel}, window_attributes(window)),
                       nchw());
}

Value lower_im2col_bp(Arguments& call) {
  const Window window = read_column_window(ArgumentLists(call, base_list(2), 1));
  check_types(call[0], "x", call[1], "dy");
  const Shape y = window_positions(window, call[0].shape(), nchw(), "x");
  const Value dy = with_shape(call[1], {y[0], y[1], window.kernel[0], window.kernel[1], y[2], y[3]}, "dy");
  return fold(dy, window, last_two(call[0].shape()));
}

Value lower_col2im(Arguments& call) {
  const ArgumentLists arguments(call, "sH sW pH pW H W dH dW unused?");
  const Value x = call[0];
  require_rank(x.fact(), 6, "x");
  const Shape kernel = between(x.shape(), 2, 4);
  if (!kernel.is_known()) fail(ErrorCode::unsupported, "x has the shape {}, but kH and kW must be fixed", x.shape());
  for (int axis = 2; axis < 6; ++axis) {
    if (x.shape()[axis].is_known()) in_range(x.shape()[axis].value(), text("the size of axis {} of x", axis), 1);
  }
  return fold(x, read_window(arguments, kernel.extents(), Mode::explicit_pads),
              {arguments.integer("H", 1), arguments.integer("W", 1)});
}

// The codes are the reverse of the other operators'.
AxisOrder read_upsampling_layout(const ArgumentLists& arguments, int rank) {
  const bool channels_first = arguments.code("layout", {"channels last", "channels first"}) == 1;
  return channels_first ? AxisOrder::channels_first(rank + 2) : AxisOrder::channels_last(rank + 2);
}

template <int rank>
Value lower_upsampling(Arguments& call) {
  const ArgumentLists arguments(call, axis_names('f', rank) + " layout?");
  const AxisOrder order = read_upsampling_layout(arguments, rank);
  const Extents factors = arguments.per_axis('f', rank, 1);
  const Value x = order.to_canonical(call[0], "x");
  Shape sizes;
  for (int i = 0; i < rank; ++i) sizes.push_back(x.shape()[i + 2] * factors[i]);
  const Resize repeat{.axes = spatial(all_axes(x.rank())),
                      .coordinates = Resize::Coordinates::asymmetric,
                      .rounding = Resize::Rounding::floor};
  return order.from_canonical(emit(repeat, {x, call.emitter().sizes(sizes)}));
}

// Sums each block of `factors` pixels of a canonical image.
Value block_sums(Value image, const Shape& blocks, const Shape& factors) {
  // A pool reads the blocks in place, where a reduction would gather them first.
  if (factors.is_known() && is_float(image.element()) && blocks.count() != 0) {
    const Extents kernel = factors.extents();
    const Extents zeros(kernel.rank(), 0);
    const Value means =
        emit(Pool{Pool::Kind::average, {kernel, kernel, Extents(kernel.rank(), 1), zeros, zeros}}, {image});
    return means * scalar_like(means, static_cast<double>(count_of(kernel)));
  }
  Shape split = between(blocks, 0, 2);
  Extents factor_axes;
  for (int i = 0; i < factors.rank(); ++i) {
    split.insert(split.end(), {blocks[i + 2], factors[i]});
    factor_axes.push_back(split.rank() - 1);
  }
  return emit(Reduce{.keep_axes = false}, {reshape(image, split), constant_list(image.emitter(), factor_axes)});
}

template <int rank>
Value lower_upsampling_bp(Arguments& call) {
  const AxisOrder order = read_upsampling_layout(ArgumentLists(call, "layout?"), rank);
  check_types(call[0], "x", call[1], "dy");
  const Shape x = order.to_canonical(call[0].shape(), "x");
  const Shape given = order.to_canonical(call[1].shape(), "dy");
  Shape y = x;
  Shape factors;
  for (int axis = 2; axis < x.rank(); ++axis) {
    factors.push_back(max(floor_div(given[axis], max(x[axis], 1)), 1));
    y[axis] = x[axis] * factors.back();
    require(may_equal(given[axis], y[axis]), "dy has the shape {}, whose image is no multiple of that of x, {}",
            call[1].shape(), call[0].shape());
  }
  const Value dy = order.to_canonical(with_shape(call[1], order.from_canonical(y), "dy"), "dy");
  return order.from_canonical(block_sums(dy, x, factors));
}

const Registered<Lowering> lowerings{
    {"ai.sprat.libnd4j.col2im", 1, 1, Work::arithmetic, lower_col2im},
    {"ai.sprat.libnd4j.im2col", 1, 1, Work::movement, lower_im2col},
    {"ai.sprat.libnd4j.im2col_bp", 2, 2, Work::arithmetic, lower_im2col_bp},
    {"ai.sprat.libnd4j.upsampling2d", 1, 1, Work::arithmetic, lower_upsampling<2>},
    {"ai.sprat.libnd4j.upsampling2d_bp", 2, 2, Work::arithmetic, lower_upsampling_bp<2>},
    {"ai.sprat.libnd4j.upsampling3d", 1, 1, Work::arithmetic, lower_upsampling<3>},
    {"ai.sprat.libnd4j.upsampling3d_bp", 2, 2, Work::arithmetic, lower_upsampling_bp<3>},
};

}  // namespace
}  // namespace sprat::libnd4j
