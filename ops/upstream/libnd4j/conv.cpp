// libnd4j's convolutions and deconvolutions, and their gradients.
#include <algorithm>
#include <array>

#include "ops/movement/shapes.hpp"
#include "ops/shape_rules.hpp"
#include "ops/upstream/conv_layer.hpp"
#include "ops/upstream/libnd4j/arguments.hpp"

namespace sprat::libnd4j {
namespace {

enum class Kind : uint8_t { plain, causal, depthwise };  // A causal convolution is a plain one that takes mode 2.

// One convolution: a layer and its weights. It does not see the positions that SAME skips.
struct Stage {
  ConvLayer layer;
  Value w;

  const Window& window() const { return layer.geometry.window; }
  Border border(const Shape& x) const { return skipped(window(), x, layer.data_order, layer.names.x); }
  Value unskipped(Value x) const { return border(x.shape()).removed_from(x, layer.data_order); }

  Value forward(Value x) const { return layer.forward(unskipped(x), w); }
  Value weight_gradient(Value x, Value dy) const { return layer.filter_gradient(unskipped(x), dy, w.shape()); }
  Value input_gradient(Shape x, Value dy) const {
    const Border unread = border(x);
    for (int i = 0; i < window().rank(); ++i) {
      Dim& size = x[layer.data_order.spatial_axis(i)];
      size = size - unread.before[i];
    }
    return unread.added_to(layer.input_gradient(dy, w, x), layer.data_order);
  }
};

ConvLayer read_orders(const ArgumentLists& arguments, int rank, std::string_view weights) {
  constexpr std::array orders{AxisOrder::kernel_first, AxisOrder::channels_first, AxisOrder::channels_last};
  const int format = arguments.code("wFormat", {"kernel first", "kernel last", "kernel in the middle"});
  return {{"x", weights, "dy"}, read_layout(arguments, rank), orders[format](rank + 2)};
}

// An entry that is not above 0 is taken from the weights.
Extents read_kernel(const ArgumentLists& arguments, const ConvLayer& layer, const Shape& w) {
  const Shape canonical = layer.filter_order.to_canonical(w, layer.names.filter);
  const int rank = canonical.rank() - 2;
  Extents kernel;
  for (int axis = 0; axis < rank; ++axis) {
    const std::string name = axis_name('k', axis, rank);
    const int64_t stated = arguments.integer(name);
    const Dim& size = canonical[axis + 2];
    require(stated > 0 ? may_equal(size, stated) : size.is_known(), "{} is {}, but {} has the shape {}",
            arguments.place(name), stated, layer.names.filter, w);
    kernel.push_back(in_range(stated > 0 ? stated : size.value(), text("{} of {}", name, layer.names.filter), 1));
  }
  return kernel;
}

// The weights must have the window's kernel.
Stage make_stage(ConvLayer layer, Window window, Value w) {
  Shape shape = layer.filter_order.to_canonical(w.shape(), layer.names.filter);
  std::ranges::copy(window.kernel, shape.begin() + 2);
  w = with_shape(w, layer.filter_order.from_canonical(shape), layer.names.filter);
  layer.geometry.window = std::move(window);
  return {std::move(layer), w};
}

Stage read_stage(Arguments& call, int rank, Kind kind, Value w, std::string_view weights = "w") {
  const ArgumentLists arguments(call, base_list(rank) + " layout? wFormat?");
  ConvLayer layer = read_orders(arguments, rank, weights);
  layer.depthwise = kind == Kind::depthwise;
  const Mode mode = read_mode(arguments, kind == Kind::causal);
  return make_stage(layer, read_window(arguments, read_kernel(arguments, layer, w.shape()), mode), w);
}

Stage pointwise_stage(ConvLayer::Names names, const ConvLayer& orders, Value w) {
  return make_stage({names, orders.data_order, orders.filter_order}, {{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}, w);
}

Value as_vector(Value b) {
  require(b.rank() == 1 || b.rank() == 2, "b must have rank 1 or 2, not {}", b.rank());
  return reshape(b, {b.shape().count()});
}

Value biased(const Stage& stage, Value y, Value b) { return b ? stage.layer.biased(y, as_vector(b), "b") : y; }

// The gradients, followed by that of the bias if there is one.
Values with_bias_gradient(Values gradients, const Stage& stage, Value b, Value dy) {
  if (!b) return gradients;
  const Value sums = bias_gradient(dy, stage.layer.data_order.channel_axis());
  require(b.element() == dy.element() && may_equal(as_vector(b).shape()[0], sums.shape()[0]),
          "b is {}, but must have one {} for each of {} channels", b.fact(), dy.element(), sums.shape()[0]);
  gradients.push_back(reshape(sums, b.shape()));
  return gradients;
}

// The last two of (x, w, b?, dy).
std::pair<Value, Value> bias_and_dy(Arguments& call) {
  return call[3] ? std::pair(call[2], call[3]) : std::pair(Value(), call[2]);
}

template <int rank, Kind kind>
Value lower_conv(Arguments& call) {
  const Stage stage = read_stage(call, rank, kind, call[1]);
  return biased(stage, stage.forward(call[0]), call[2]);
}

template <int rank, Kind kind>
Values lower_conv_bp(Arguments& call) {
  const Stage stage = read_stage(call, rank, kind, call[1]);
  const auto [b, dy] = bias_and_dy(call);
  return with_bias_gradient({stage.input_gradient(call[0].shape(), dy), stage.weight_gradient(call[0], dy)}, stage, b,
                            dy);
}

Value input_gradient(Arguments& call, Kind kind, ConvLayer::Names names) {
  Stage stage = read_stage(call, 2, kind, call[1]);
  stage.layer.names = names;
  return stage.input_gradient(listed_shape(call[0], 4, names.x), call[2]);
}

Value lower_pointwise(Arguments& call) {
  const ConvLayer orders = read_orders(ArgumentLists(call, "layout? wFormat?"), 2, "w");
  const Stage stage = pointwise_stage(orders.names, orders, call[1]);
  return biased(stage, stage.forward(call[0]), call[2]);
}

struct Separable {
  Stage depthwise;
  std::optional<Stage> pointwise;
  Value b;
};

// From (wDepth, wPoint?, b?), which are the inputs from `first` on.
Separable read_separable(Arguments& call, size_t first) {
  Separable stages{read_stage(call, 2, Kind::depthwise, call[first], "wDepth"), {}, call[first + 2]};
  const Value next = call[first + 1];
  if (next && (stages.b || next.rank() == 4)) {
    stages.pointwise = pointwise_stage({"the depthwise output", "wPoint", "dy"}, stages.depthwise.layer, next);
  } else if (next) {
    stages.b = next;
  }
  return stages;
}

Value lower_separable(Arguments& call) {
  const auto [depthwise, pointwise, b] = read_separable(call, 1);
  const Value middle = depthwise.forward(call[0]);
  return biased(depthwise, pointwise ? pointwise->forward(middle) : middle, b);
}

Values lower_separable_bp(Arguments& call) {
  const auto [depthwise, pointwise, b] = read_separable(call, 2);
  const Value x = call[0];
  const Value dy = call[1];
  const Value middle = depthwise.forward(x);
  const Value middle_gradient = pointwise ? pointwise->input_gradient(middle.shape(), dy) : dy;
  Values gradients{depthwise.input_gradient(x.shape(), middle_gradient), depthwise.weight_gradient(x, middle_gradient)};
  if (pointwise) gradients.push_back(pointwise->weight_gradient(middle, dy));
  return with_bias_gradient(std::move(gradients), depthwise, b, dy);
}

struct Deconvolution {
  Stage stage;   // With its pads given.
  Border zeros;  // What SAME adds to the output where the kernel spans less than a stride.
};

Deconvolution read_deconvolution(Arguments& call, int rank) {
  Deconvolution deconv{read_stage(call, rank, Kind::plain, call[1]), {Shape(rank, 0), Shape(rank, 0)}};
  Window& window = deconv.stage.layer.geometry.window;
  if (std::exchange(window.padding, Window::Padding::given) == Window::Padding::given) return deconv;
  for (int i = 0; i < rank; ++i) {
    const int64_t excess = std::max<int64_t>(window.span(i) - window.strides[i], 0);
    const int64_t shortfall = std::max<int64_t>(window.strides[i] - window.span(i), 0);
    window.pads_before[i] = excess / 2;
    window.pads_after[i] = excess - excess / 2;
    deconv.zeros.before[i] = shortfall / 2;
    deconv.zeros.after[i] = shortfall - shortfall / 2;
  }
  return deconv;
}

template <int rank>
Value lower_deconv(Arguments& call) {
  const auto [stage, zeros] = read_deconvolution(call, rank);
  return biased(stage, zeros.added_to(stage.layer.transposed(call[0], stage.w), stage.layer.data_order), call[2]);
}

template <int rank>
Values lower_deconv_bp(Arguments& call) {
  auto [stage, zeros] = read_deconvolution(call, rank);
  const AxisOrder& order = stage.layer.data_order;
  const auto [b, dy] = bias_and_dy(call);
  const Shape y = zeros.added_to(stage.layer.transposed(call[0], stage.w), order).shape();
  const Value inner = zeros.removed_from(with_shape(dy, y, "dy"), order);
  // A deconvolution is the input gradient of a convolution from dy to x.
  std::swap(stage.layer.names.x, stage.layer.names.dy);
  return with_bias_gradient({stage.forward(inner), stage.weight_gradient(inner, call[0])}, stage, b, dy);
}

const Registered<Lowering> lowerings{
    {"ai.sprat.libnd4j.conv1d", 2, 3, Work::arithmetic, lower_conv<1, Kind::causal>},
    {"ai.sprat.libnd4j.conv1d_bp", 3, 4, Work::arithmetic, lower_conv_bp<1, Kind::causal>},
    {"ai.sprat.libnd4j.conv2d", 2, 3, Work::arithmetic, lower_conv<2, Kind::causal>},
    {"ai.sprat.libnd4j.conv2d_bp", 3, 4, Work::arithmetic, lower_conv_bp<2, Kind::causal>},
    {"ai.sprat.libnd4j.conv2d_input_bp", 3, 3, Work::movement,
     [](Arguments& call) { return input_gradient(call, Kind::causal, {"x_shape", "w", "dy"}); }},
    {"ai.sprat.libnd4j.conv3dnew", 2, 3, Work::arithmetic, lower_conv<3, Kind::plain>},
    {"ai.sprat.libnd4j.conv3dnew_bp", 3, 4, Work::arithmetic, lower_conv_bp<3, Kind::plain>},
    {"ai.sprat.libnd4j.deconv2d", 2, 3, Work::arithmetic, lower_deconv<2>},
    {"ai.sprat.libnd4j.deconv2d_bp", 3, 4, Work::arithmetic, lower_deconv_bp<2>},
    {"ai.sprat.libnd4j.deconv2d_tf", 3, 3, Work::movement,
     [](Arguments& call) { return input_gradient(call, Kind::plain, {"output_shape", "w", "x"}); }},
    {"ai.sprat.libnd4j.deconv3d", 2, 3, Work::arithmetic, lower_deconv<3>},
    {"ai.sprat.libnd4j.deconv3d_bp", 3, 4, Work::arithmetic, lower_deconv_bp<3>},
    {"ai.sprat.libnd4j.depthwise_conv2d", 2, 3, Work::arithmetic, lower_conv<2, Kind::depthwise>},
    {"ai.sprat.libnd4j.depthwise_conv2d_bp", 3, 4, Work::arithmetic, lower_conv_bp<2, Kind::depthwise>},
    {"ai.sprat.libnd4j.pointwise_conv2d", 2, 3, Work::arithmetic, lower_pointwise},
    {"ai.sprat.libnd4j.sconv2d", 2, 4, Work::arithmetic, lower_separable},
    {"ai.sprat.libnd4j.sconv2d_bp", 3, 5, Work::arithmetic, lower_separable_bp},
};

}  // namespace
}  // namespace sprat::libnd4j
