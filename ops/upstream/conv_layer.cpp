// Checks a convolution's operands in upstream's terms, and converts them for the canonical operators.
#include "ops/upstream/conv_layer.hpp"

#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/shape_rules.hpp"
#include "ops/upstream/checks.hpp"

namespace sprat {
namespace {

Shape kernel_of(const ConvLayer& layer, const Shape& filter) {
  const Shape canonical = layer.filter_order.to_canonical(filter, layer.names.filter);
  Shape kernel = between(canonical, 2, canonical.rank());
  for (const Dim& size : kernel) {
    if (size.is_known()) in_range(size.value(), text("a kernel size of {}", layer.names.filter), 1);
  }
  return kernel;
}

// The layer's window, with the filter's kernel.
Window window_for(const ConvLayer& layer, const Shape& filter) {
  const Shape kernel = kernel_of(layer, filter);
  if (!kernel.is_known()) {
    fail(ErrorCode::unsupported, "{} has the shape {}, but its kernel sizes must be fixed", layer.names.filter, filter);
  }
  Window window = layer.geometry.window;
  window.kernel = kernel.extents();
  return window;
}

void check_channels(const ConvLayer& layer, const Dim& given, const Dim& expected, const Shape& filter) {
  require(may_equal(given, expected), "{} has {} channels, but {}, of the shape {}, takes {}", layer.names.x, given,
          layer.names.filter, filter, expected);
}

// The layer's geometry, with the groups that these operands have.
Convolution geometry_for(const ConvLayer& layer, const Shape& x, const Shape& filter) {
  const Dim given = layer.data_order.to_canonical(x, layer.names.x)[1];
  const Dim expected = layer.filter_order.to_canonical(filter, layer.names.filter)[1] * layer.geometry.groups;
  check_channels(layer, given, expected, filter);
  if (!layer.depthwise) return layer.geometry;
  if (!given.is_known() && !expected.is_known()) {
    fail(ErrorCode::unsupported, "{} or {} must have a fixed number of channels", layer.names.x, layer.names.filter);
  }
  return {layer.geometry.window, (given.is_known() ? given : expected).value()};
}

// [K, C, kernel...] becomes [C * K, 1, kernel...].
Shape grouped_shape(Shape filter, int64_t channels) {
  filter[0] = filter[0] * channels;
  filter[1] = 1;
  return filter;
}

Value first_two_swapped(Value filter) {
  Extents axes = all_axes(filter.rank());
  std::swap(axes[0], axes[1]);
  return transpose(filter, axes);
}

Value canonical_filter(const ConvLayer& layer, Value filter, int64_t groups) {
  filter = layer.filter_order.to_canonical(filter, layer.names.filter);
  if (layer.depthwise) filter = reshape(first_two_swapped(filter), grouped_shape(filter.shape(), groups));
  return layer.flips ? flip(filter) : filter;
}

Value convolve(const ConvLayer& layer, std::string name, Value x, Value filter) {
  check_types(x, layer.names.x, filter, layer.names.filter);
  const Convolution geometry = geometry_for(layer, x.shape(), filter.shape());
  layer.output_shape(x.shape(), filter.shape());  // Checks that the kernel fits.
  const Values operands{layer.data_order.to_canonical(x, layer.names.x),
                        canonical_filter(layer, filter, geometry.groups)};
  return layer.data_order.from_canonical(apply_named(std::move(name), operands, geometry.attributes()));
}

// The canonical gradients check what free sizes leave open.
Value canonical_gradient(const ConvLayer& layer, Value dy, const Shape& x, const Shape& filter) {
  if (kernel_of(layer, filter).is_known()) check_shape(dy, layer.output_shape(x, filter), layer.names.dy);
  return layer.data_order.to_canonical(dy, layer.names.dy);
}

}  // namespace

Shape ConvLayer::output_shape(const Shape& x, const Shape& filter) const {
  const Shape canonical = filter_order.to_canonical(filter, names.filter);
  Shape y = window_positions(window_for(*this, filter), x, data_order, names.x);
  y[data_order.channel_axis()] = depthwise ? canonical[0] * canonical[1] : canonical[0];
  return y;
}

Shape ConvLayer::transposed_shape(const Shape& x, const Shape& filter) const {
  const Window window = window_for(*this, filter);
  const Shape canonical = filter_order.to_canonical(filter, names.filter);
  Shape y = data_order.to_canonical(x, names.x);
  check_channels(*this, y[1], canonical[0], filter);
  y[1] = canonical[1] * geometry.groups;
  for (int i = 0; i < window.rank(); ++i) {
    Dim& size = y[i + 2];
    size = (size - 1) * window.strides[i] + window.span(i) - window.pads_before[i] - window.pads_after[i];
    require(may_be_size(size - 1), "with pads of {} and {}, axis {} of the output would have the size {}",
            window.pads_before[i], window.pads_after[i], data_order.spatial_axis(i), size);
  }
  return data_order.from_canonical(y);
}

Value ConvLayer::forward(Value x, Value filter) const { return convolve(*this, "Conv", x, filter); }

Value ConvLayer::integer_forward(Value x, Value filter) const { return convolve(*this, "ConvInteger", x, filter); }

Value ConvLayer::transposed(Value x, Value filter) const {
  check_types(x, names.x, filter, names.filter);
  transposed_shape(x.shape(), filter.shape());  // Checks the channels and the pads.
  const Value y =
      geometry.transposed(data_order.to_canonical(x, names.x), canonical_filter(*this, filter, geometry.groups));
  return data_order.from_canonical(y);
}

Value ConvLayer::biased(Value y, Value bias, std::string_view what) const {
  if (!bias) return y;
  check_types(y, "the output", bias, what);
  // In the canonical order, where it becomes the convolution's epilogue.
  y = data_order.to_canonical(y, "the output");
  return data_order.from_canonical(y + per_channel(bias, y, what));
}

Value ConvLayer::input_gradient(Value dy, Value filter, const Shape& x) const {
  check_types(dy, names.dy, filter, names.filter);
  const Convolution grouped = geometry_for(*this, x, filter.shape());
  dy = canonical_gradient(*this, dy, x, filter.shape());
  filter = canonical_filter(*this, filter, grouped.groups);
  return data_order.from_canonical(
      grouped.input_gradient(dy, filter, dy.emitter().sizes(data_order.to_canonical(x, names.x))));
}

Value ConvLayer::filter_gradient(Value x, Value dy, const Shape& filter) const {
  check_types(x, names.x, dy, names.dy);
  const Convolution grouped = geometry_for(*this, x.shape(), filter);
  dy = canonical_gradient(*this, dy, x.shape(), filter);
  x = data_order.to_canonical(x, names.x);
  Shape shape = filter_order.to_canonical(filter, names.filter);
  const Value sizes = x.emitter().sizes(depthwise ? grouped_shape(shape, grouped.groups) : shape);
  Value gradient = grouped.filter_gradient(x, dy, sizes);
  if (flips) gradient = flip(gradient);
  if (!depthwise) return filter_order.from_canonical(gradient);
  std::swap(shape[0], shape[1]);
  return filter_order.from_canonical(first_two_swapped(reshape(gradient, shape)));
}

}  // namespace sprat
