// MegEngine's convolutions and deconvolutions, in all their formats and types.
#include "ops/upstream/convolution.hpp"

#include <algorithm>
#include <numeric>

#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/shape_rules.hpp"
#include "ops/upstream/checks.hpp"
#include "ops/upstream/megengine/format.hpp"
#include "ops/upstream/megengine/parameters.hpp"
#include "ops/upstream/megengine/types.hpp"

namespace sprat::megengine {
namespace {

// The canonical operands of one call.
struct Product {
  const Format& format;
  ProductTypes types;
  Value x;
  Value weights;
  Convolution convolution;
};

Layout filter_layout(const Format& format, bool is_grouped, bool is_first_layer, int rank) {
  const Layout& dense = is_first_layer ? format.first_layer : format.filter;
  if (!is_grouped) return dense;
  const bool is_depthwise = !is_first_layer && rank > 0 && rank == format.depthwise.rank();
  return is_depthwise ? format.depthwise : Layout{"G" + dense.axes, dense.block};
}

Product read_product(Arguments& call, DataType data_type, int spatial_axes = 2) {
  const ProductTypes types(call, data_type);
  const Format& format = read_format(call, spatial_axes);
  const bool is_first_layer = format.first_layer.rank() > 0 && call[0].rank() == 4;
  const bool is_grouped = read_grouping(call);
  const Value src = types.widened(call[0]);
  const Value x = is_first_layer ? src : format.input.to_canonical(src, text("src, in 'format' {},", format.name));
  const std::string what = text("filter, in 'format' {} and 'sparse' {},", format.name, is_grouped ? "GROUP" : "DENSE");
  const Value grouped = filter_layout(format, is_grouped, is_first_layer, call[1].rank())
                            .unblocked(types.widened(call[1]), spatial_axes == 2 ? "GMCHW" : "GMCDHW", what);
  const auto [weights, groups] = merge_groups(grouped, read_flip(call));
  return {format, types, x, weights, {read_sliding(call, kernel_of(weights, 2, spatial_axes)), groups}};
}

void check_channels(Value x, const Dim& expected) {
  require(may_equal(x.shape()[1], expected), "src has {} channels, but filter expects {}", x.shape()[1], expected);
}

Value zero_point_of(Value x, const Quantization& quantization) {
  return scalar_like(x, static_cast<double>(quantization.zero_point));
}

Value centred(Value factor, const Quantization& quantization) {
  return dequantize(factor, {}, zero_point_of(factor, quantization));
}

// Short sums of integers are exact in float32, where bias, activation and rounding join the convolution's epilogue.
Value forward_sums(const Product& product) {
  const auto& [format, types, x, weights, convolution] = product;
  check_channels(x, weights.shape()[1] * convolution.groups);
  require_windows(convolution.window, x.fact());
  if (!types.is_integer()) return convolution.forward(x, weights);
  if (at_most(between(weights.shape(), 1, 4).count(), types.exact_terms()) == true) {
    return convolution.forward(centred(x, types.src()), centred(weights, types.filter()));
  }
  return apply_named("ConvInteger", {x, weights, zero_point_of(x, types.src()), zero_point_of(weights, types.filter())},
                     convolution.attributes());
}

// The fewest equal parts of a group's channels whose sums are exact in float32. Empty if that takes too many.
std::optional<int64_t> exact_parts(const Product& product) {
  constexpr int64_t most_parts = 32;
  const Window& window = product.convolution.window;
  const Dim depth = floor_div(product.weights.shape()[0], product.convolution.groups);
  if (!depth.is_known()) return {};
  Dim terms = depth;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t period = window.strides[axis] / std::gcd(window.strides[axis], window.dilations[axis]);
    terms = terms * ceil_div(Dim(window.kernel[axis]), period);  // The taps that reach one position.
  }
  for (int64_t parts = 1; parts <= most_parts; ++parts) {
    if (depth.value() % parts == 0 && terms.value() / parts <= product.types.exact_terms()) return parts;
  }
  return {};
}

// The float kernels are much the faster. Each part is a group to them, and the parts are added as int32.
Value backward_integer_sums(const Product& product, const Shape& shape) {
  const auto& [format, types, x, weights, convolution] = product;
  const Value left = centred(x, types.src());
  const Value right = centred(weights, types.filter());
  const std::optional<int64_t> parts = exact_parts(product);
  if (!parts) {
    return convolution.input_gradient(cast(left, Element::i32), cast(right, Element::i32), x.emitter().sizes(shape));
  }
  const Value all = Convolution{convolution.window, convolution.groups * *parts}.transposed(left, right);
  if (parts == 1) return all;
  const Value by_part =
      reshape(cast(all, Element::i32), {shape[0], convolution.groups, *parts, weights.shape()[1], shape[2], shape[3]});
  Value sums = slice(by_part, 2, 0, 1);
  for (int64_t part = 1; part < *parts; ++part) sums = sums + slice(by_part, 2, part, part + 1);
  return reshape(sums, shape);
}

Value backward_sums(const Product& product) {
  const auto& [format, types, x, weights, convolution] = product;
  const Window& window = convolution.window;
  check_channels(x, weights.shape()[0]);
  window.check(x.fact());
  Shape shape{x.shape()[0], weights.shape()[1] * convolution.groups};
  for (int axis = 0; axis < window.rank(); ++axis) {
    const Dim full = (x.shape()[axis + 2] - 1) * window.strides[axis] + window.span(axis);
    shape.push_back(full - 2 * window.pads_before[axis]);
    require(may_be_size(shape.back() - 1), "the pads are {}, which leaves an axis of the output with the size {}",
            window.pads_before, shape.back());
  }
  return types.is_integer() ? backward_integer_sums(product, shape) : convolution.transposed(x, weights);
}

Value output_of(const Product& product, Value sums) {
  return product.format.output.from_canonical(product.types.stored(sums));
}

// Adds the third input, activates, and gives the output's type and layout.
Value biased_output(Arguments& call, const Layout& layout, const ProductTypes& types, Value sums) {
  const Value bias = call[2] ? layout.to_canonical(call[2], "bias") : Value();
  const Shape by_channel{1, sums.shape()[1], 1, 1};
  const auto has = [&](const Shape& shape) { return std::ranges::equal(bias.shape(), shape, may_equal); };
  require(!bias || has(by_channel) || has(sums.shape()), "bias is {} as NCHW, but must be {} or, as the output is, {}",
          bias ? bias.shape() : Shape(), by_channel, sums.shape());
  return layout.from_canonical(types.activated(call, sums, bias));
}

template <Value (*sums)(const Product&), DataType data_type>
Value lower_product(Arguments& call) {
  const Product product = read_product(call, data_type);
  return output_of(product, sums(product));
}

template <Value (*sums)(const Product&)>
Value lower_volume(Arguments& call) {
  require_floats(call[0], "src");
  const Product product = read_product(call, DataType::declared, 3);
  return output_of(product, sums(product));
}

Value lower_deconvolution3d(Arguments& call) {
  call.choice("format", {"NCDHW"});
  return lower_volume<backward_sums>(call);
}

template <DataType data_type>
Value lower_conv_bias(Arguments& call) {
  const Product product = read_product(call, data_type);
  return biased_output(call, product.format.output, product.types, forward_sums(product));
}

Value lower_batch_conv_bias(Arguments& call) {
  const ProductTypes types(call, DataType::absent);
  const Format& format = read_format(call);
  require(format.name == "NCHW4", "'format' is '{}', but must be 'NCHW4'", format.name);
  require(call[0].element() == Element::i8 && types.src().scale, "src must be qint8: an int8 tensor with 'src_scale'");
  call.choice("sparse", {"DENSE"});
  const Value x = format.input.to_canonical(call[0], "src");
  const Value filters = Layout{"NMCHWc", 4}.unblocked(call[1], "NMCHW", "filter");
  const Shape& sizes = filters.shape();
  const Dim batch = x.shape()[0];
  require(may_equal(sizes[0], batch), "src has {} samples, but filter has {}", batch, sizes[0]);
  check_channels(x, sizes[2]);

  const Window window = read_sliding(call, kernel_of(filters, 3, 2));
  const Shape shape = window.output_shape(x.fact(), sizes[1]);
  const Dim terms = between(sizes, 2, 5).count();
  const Value rows = reshape(read_flip(call) ? reversed(filters, {3, 4}) : filters, {batch, sizes[1], terms});
  const Value columns = apply_own("Im2Col", {x}, window_attributes(window)).front();
  const Value sums = apply_named("MatMulInteger", {rows, reshape(columns, {batch, terms, shape[2] * shape[3]})});
  return biased_output(call, format.output, types, reshape(sums, shape));
}

Value lower_mask_convolution(Arguments& call) {
  const Product product = read_product(call, DataType::absent);
  const Value sums = forward_sums(product);
  require(is_integer(call[2].element()), "mask is {}, but must be of integers", call[2].element());
  const Value mask = with_shape(call[2], between(sums.shape(), 2, 4), "mask");
  return output_of(product, compute(Function::where, {cast(mask, Element::boolean), sums, scalar_like(sums, 0)}));
}

// They widen float16 themselves, because 'out_dtype' may keep the result wide.
const Registered<Lowering> lowerings{
    {"ai.sprat.megengine.batch_conv_bias_activation", 2, 3, Work::movement, lower_batch_conv_bias},
    {"ai.sprat.megengine.conv_bias_activation", 2, 3, Work::movement, lower_conv_bias<DataType::absent>},
    {"ai.sprat.megengine.conv_bias_activation_v1", 2, 3, Work::movement, lower_conv_bias<DataType::declared>},
    {"ai.sprat.megengine.convolution", 2, 2, Work::movement, lower_product<forward_sums, DataType::absent>},
    {"ai.sprat.megengine.convolution3d", 2, 2, Work::movement, lower_volume<forward_sums>},
    {"ai.sprat.megengine.convolution_v0", 2, 2, Work::movement, lower_product<forward_sums, DataType::declared>},
    {"ai.sprat.megengine.deconvolution", 2, 2, Work::movement, lower_product<backward_sums, DataType::absent>},
    {"ai.sprat.megengine.deconvolution3d", 2, 2, Work::movement, lower_deconvolution3d},
    {"ai.sprat.megengine.deconvolution_v0", 2, 2, Work::movement, lower_product<backward_sums, DataType::declared>},
    {"ai.sprat.megengine.mask_convolution", 3, 3, Work::movement, lower_mask_convolution},
};

}  // namespace
}  // namespace sprat::megengine
