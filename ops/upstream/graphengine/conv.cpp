// GraphEngine's convolutions and their gradients: plain, depthwise and CCE.
#include <array>

#include "ops/indexing/scatter.hpp"
#include "ops/lowering.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/shape_rules.hpp"
#include "ops/upstream/checks.hpp"
#include "ops/upstream/conv_layer.hpp"

namespace sprat {
namespace {

enum class Kind : uint8_t { plain, depthwise };
// Where a gradient's sizes are given. The operators whose names end in D have the attribute.
enum class SizesIn : uint8_t { input, attribute };

AxisOrder read_data_format(Arguments& call) {
  const bool is_nchw = call.choice<bool>("data_format", {"NHWC", "NCHW"});
  return is_nchw ? AxisOrder::channels_first(4) : AxisOrder::channels_last(4);
}

AxisOrder read_filter_format(Arguments& call) {
  constexpr std::array orders{AxisOrder::kernel_first, AxisOrder::channels_last, AxisOrder::channels_first};
  return orders[call.choice("filter_format", {"HWCN", "NHWC", "NCHW"})](4);
}

Extents read_steps(Arguments& call, std::string_view name, const AxisOrder& data_order) {
  const Extents steps = call.has(name) ? call.integers(name) : Extents();
  if (steps.empty()) return {1, 1};
  return steps.rank() == 2 ? in_form(steps, name, "[h, w]", 1) : image_steps(steps, data_order, name);
}

void read_pads(Arguments& call, std::string_view name, int64_t fallback, Window& window) {
  const Extents pads = in_form(call.integers(name, Extents(4, fallback)), name, "[top, bottom, left, right]", 0);
  window.pads_before = {pads[0], pads[2]};
  window.pads_after = {pads[1], pads[3]};
}

ConvLayer read_layer(Arguments& call, Kind kind, ConvLayer::Names names, int64_t default_pad = 0) {
  ConvLayer layer{.names = names, .data_order = read_data_format(call), .depthwise = kind == Kind::depthwise};
  layer.filter_order = layer.depthwise ? AxisOrder::kernel_first(4) : read_filter_format(call);
  Window& window = layer.geometry.window;
  window.strides = read_steps(call, "strides", layer.data_order);
  window.dilations = read_steps(call, "dilations", layer.data_order);
  read_pads(call, "pads", default_pad, window);
  return layer;
}

ConvLayer read_backprop_layer(Arguments& call, Kind kind, std::string_view x, std::string_view filter) {
  require(kind == Kind::depthwise || call.has("strides"), "the attribute 'strides' is missing");
  return read_layer(call, kind, {x, filter, "out_backprop"}, kind == Kind::plain ? 1 : 0);
}

// The pads hold `offset_a`, which is not subtracted from the data.
Value convolve_integers(ConvLayer layer, Value x, Value filter, int64_t offset_a) {
  if (in_range(offset_a, "offset_a", -128, 127) != 0) {
    require_rank(x.fact(), 4, "x");
    Window& window = layer.geometry.window;
    const Border pads{Shape(std::exchange(window.pads_before, {0, 0})),
                      Shape(std::exchange(window.pads_after, {0, 0}))};
    x = pads.added_to(x, layer.data_order, static_cast<double>(offset_a));
  }
  return layer.integer_forward(x, filter);
}

// A scalar 0 that cannot be computed unless the reserved input is all 0.
Value zero_from(Value offset_w, Element element) {
  require(is_integer(offset_w.element()), "offset_w is {}, but must be an integer", offset_w.element());
  offset_w = cast(offset_w, Element::i64);
  const Value zeros = bounded(offset_w, scalar_like(offset_w, 0), "offset_w, which is reserved,");
  const Value axes = constant_list(zeros.emitter(), all_axes(zeros.rank()));
  return cast(emit(Reduce{.keep_axes = false}, {zeros, axes}), element);
}

template <Kind kind>
Value lower_conv(Arguments& call) {
  const ConvLayer layer = read_layer(call, kind, {"x", "filter"});
  const Value x = call[0];
  const bool is_int8 = x.element() == Element::i8;
  const int64_t offset_a = call.integer("offset_a", 0);
  require(is_int8 || is_float(x.element()), "x is {}, but must be a float or int8", x.element());
  require(is_int8 || offset_a == 0, "offset_a is {}, but must be 0 for floats", offset_a);
  Value y = is_int8 ? convolve_integers(layer, x, call[1], offset_a) : layer.forward(x, call[1]);
  const bool casts_bias = kind == Kind::depthwise && call[2] && call[2].element() == Element::i8;
  y = layer.biased(y, casts_bias ? cast(call[2], y.element()) : call[2], "bias");
  return call[3] ? y + zero_from(call[3], y.element()) : y;
}

Value lower_deconvolution(Arguments& call) {
  const ConvLayer layer = read_layer(call, Kind::plain, {"x", "filter"});
  return layer.biased(layer.transposed(call[0], call[1]), call[2], "bias");
}

// The inputs of the form that has the sizes among them, at `position`.
Values backprop_inputs(Arguments& call, SizesIn place, std::string_view name, int position) {
  Values inputs = call.inputs();
  if (place == SizesIn::attribute) {
    inputs.insert(inputs.begin() + position, constant_list(call.emitter(), call.integers(name)));
  }
  return inputs;
}

template <Kind kind, SizesIn place>
Value lower_backprop_input(Arguments& call) {
  const std::string_view sizes = kind == Kind::plain ? "input_sizes" : "input_size";
  const ConvLayer layer = read_backprop_layer(call, kind, sizes, kind == Kind::plain ? "filters" : "filter");
  const Values inputs = backprop_inputs(call, place, sizes, 0);
  return layer.input_gradient(inputs[2], inputs[1], listed_shape(inputs[0], 4, sizes));
}

// The gradient of a float16 filter stays float32.
template <Kind kind, SizesIn place>
Value lower_backprop_filter(Arguments& call) {
  const std::string_view sizes = kind == Kind::plain ? "filter_sizes" : "filter_size";
  const ConvLayer layer = read_backprop_layer(call, kind, kind == Kind::plain ? "x" : "input", sizes);
  Values inputs = backprop_inputs(call, place, sizes, 1);
  if (is_narrow_float(inputs[0].element()) && inputs[2].element() == inputs[0].element()) {
    for (const int input : {0, 2}) inputs[input] = cast(inputs[input], Element::f32);
  }
  return layer.filter_gradient(inputs[0], inputs[2], listed_shape(inputs[1], 4, sizes));
}

ConvLayer read_cce_layer(Arguments& call, ConvLayer::Names names, std::string_view pad_mode = "pad_mode") {
  enum class PadMode : uint8_t { given, same, valid };
  call.integer("algo", 0);  // It has no bearing on the result.
  ConvLayer layer{names, AxisOrder::channels_first(4), AxisOrder::channels_first(4)};
  layer.flips = in_codes(call.integer("mode", 1), "mode", {"convolution", "cross-correlation"}) == 0;
  layer.geometry.groups = in_range(call.integer("group", 1), "group", 1);
  Window& window = layer.geometry.window;
  window.strides = in_form(call.integers("stride", Extents{1, 1}), "stride", "[h, w]", 1);
  window.dilations = in_form(call.integers("dilation", Extents{1, 1}), "dilation", "[h, w]", 1);
  read_pads(call, "pad", 0, window);
  const auto padding = static_cast<PadMode>(in_codes(call.integer(pad_mode, 0), pad_mode, {"pad", "SAME", "VALID"}));
  if (padding != PadMode::given) window.pads_before = window.pads_after = {0, 0};
  if (padding == PadMode::same) window.padding = Window::Padding::same_upper;
  return layer;
}

Value float32_only(Value x, std::string_view what) {
  require(x.element() == Element::f32, "{} is {}, but must be float32", what, x.element());
  return x;
}

// The attribute, unless it is all 0, and else the input.
Shape read_cce_shape(Arguments& call, std::string_view attribute, int input, std::string_view& source) {
  const Extents zeros(4, 0);
  const Extents sizes = call.integers(attribute, zeros);
  if (sizes != zeros) source = attribute;
  return listed_shape(sizes != zeros ? constant_list(call.emitter(), sizes) : call[input], 4, source);
}

Value lower_cce(Arguments& call) {
  const ConvLayer layer = read_cce_layer(call, {"x", "w"});
  const Value w = call[1].element() == Element::i8 ? cast(call[1], Element::f32) : call[1];
  const Value y = layer.forward(float32_only(call[0], "x"), w);
  const auto check_size = [&](int64_t stated, std::string_view what, int axis) {
    require(stated == 0 || may_equal(w.shape()[axis], stated), "{} is {}, but w has the shape {}", what, stated,
            w.shape());
  };
  const Extents kernel = in_form(call.integers("kernel", Extents{0, 0}), "kernel", "[h, w]", 0);
  check_size(call.integer("num_output", 0), "num_output", 0);
  check_size(kernel[0], "kernel[0]", 2);
  check_size(kernel[1], "kernel[1]", 3);
  return layer.biased(y, call[2], "b");
}

Value lower_cce_backprop_input(Arguments& call) {
  ConvLayer layer = read_cce_layer(call, {"input_sizes", "filter", "out_backprop"});
  if (in_codes(call.integer("format", 0), "format", {"NCHW", "NHWC"}) == 1) {
    layer.data_order = AxisOrder::channels_last(4);
  }
  const Shape shape = read_cce_shape(call, "conv_grad_input_output_shape", 0, layer.names.x);
  return layer.input_gradient(float32_only(call[2], "out_backprop"), call[1], shape);
}

Value lower_cce_backprop_filter(Arguments& call) {
  ConvLayer layer = read_cce_layer(call, {"x", "filter_sizes", "out_backprop"}, "padding");
  const Shape shape = read_cce_shape(call, "conv_grad_filter_output_shape", 1, layer.names.filter);
  return layer.filter_gradient(float32_only(call[0], "x"), call[2], shape);
}

const Registered<Lowering> lowerings{
    {"ai.sprat.graphengine.Conv2D", 2, 4, Work::arithmetic, lower_conv<Kind::plain>},
    {"ai.sprat.graphengine.Conv2DBackpropFilter", 3, 3, Work::movement,
     lower_backprop_filter<Kind::plain, SizesIn::input>},
    {"ai.sprat.graphengine.Conv2DBackpropFilterCCE", 3, 3, Work::movement, lower_cce_backprop_filter},
    {"ai.sprat.graphengine.Conv2DBackpropFilterD", 2, 2, Work::movement,
     lower_backprop_filter<Kind::plain, SizesIn::attribute>},
    {"ai.sprat.graphengine.Conv2DBackpropInput", 3, 3, Work::movement,
     lower_backprop_input<Kind::plain, SizesIn::input>},
    {"ai.sprat.graphengine.Conv2DBackpropInputCCE", 3, 3, Work::movement, lower_cce_backprop_input},
    {"ai.sprat.graphengine.Conv2DBackpropInputD", 2, 2, Work::movement,
     lower_backprop_input<Kind::plain, SizesIn::attribute>},
    {"ai.sprat.graphengine.Conv2DCCE", 2, 3, Work::movement, lower_cce},
    {"ai.sprat.graphengine.Deconvolution", 2, 3, Work::arithmetic, lower_deconvolution},
    {"ai.sprat.graphengine.DepthwiseConv2D", 2, 4, Work::arithmetic, lower_conv<Kind::depthwise>},
    {"ai.sprat.graphengine.DepthwiseConv2DBackpropFilter", 3, 3, Work::movement,
     lower_backprop_filter<Kind::depthwise, SizesIn::input>},
    {"ai.sprat.graphengine.DepthwiseConv2DBackpropFilterD", 2, 2, Work::movement,
     lower_backprop_filter<Kind::depthwise, SizesIn::attribute>},
    {"ai.sprat.graphengine.DepthwiseConv2DBackpropInput", 3, 3, Work::movement,
     lower_backprop_input<Kind::depthwise, SizesIn::input>},
    {"ai.sprat.graphengine.DepthwiseConv2DBackpropInputD", 2, 2, Work::movement,
     lower_backprop_input<Kind::depthwise, SizesIn::attribute>},
};

}  // namespace
}  // namespace sprat
