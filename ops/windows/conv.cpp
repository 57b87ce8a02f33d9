// Convolutions: their shape rules, references and lowerings.
#include "ops/windows/conv.hpp"

#include <algorithm>

#include "ops/lowering.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

void check_operands(Facts inputs, const Window& window, int64_t groups) {
  const Fact& weights = inputs[1];
  require_same_element(inputs);
  require_float(inputs[0]);
  require_rank(weights, inputs[0].rank(), "the weights");
  window.check(inputs[0]);
  require(!window.round_up, "a convolution has no ceil_mode");
  for (int axis = 0; axis < window.rank(); ++axis) {
    require(may_equal(weights.shape[axis + 2], window.kernel[axis]), "the kernel is {}, but the weights are {}",
            window.kernel, weights.shape);
  }
  require(groups >= 1, "there are {} groups, but must be at least 1", groups);
  require(!weights.shape[0].is_known() || weights.shape[0].value() % groups == 0,
          "the weights' {} channels do not divide into {} groups", weights.shape[0], groups);
}

void check_channels(const Fact& input, const Dim& expected) {
  require(may_equal(input.shape[1], expected), "the input has {} channels, but the weights expect {}", input.shape[1],
          expected);
}

// Elements of a tensor, `step` apart.
struct Run {
  const Tensor& tensor;
  int64_t first;
  int64_t step;
};

double dot(const Run& a, const Run& b, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    sum += a.tensor.get<double>(a.first + i * a.step) * b.tensor.get<double>(b.first + i * b.step);
  }
  return sum;
}

// The size of a transposed convolution's output before any pads are taken off.
Dim full_size(const ConvTranspose& conv, int axis, const Dim& input_size) {
  return (input_size - 1) * conv.window.strides[axis] + conv.window.span(axis) + conv.output_padding[axis];
}

Dim output_size(const ConvTranspose& conv, int axis, const Dim& input_size) {
  const Window& window = conv.window;
  if (!conv.output_sizes.empty()) return conv.output_sizes[axis];
  if (window.padding != Window::Padding::given) return input_size * window.strides[axis];
  return full_size(conv, axis, input_size) - window.pads_before[axis] - window.pads_after[axis];
}

// Where in a plane of the input lies the element that `tap` carries to `position`, if there is one.
std::optional<int64_t> source_of(const Window& window, const Extents& position, const Extents& tap,
                                 const Extents& input_sizes) {
  int64_t offset = 0;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t spread = position[axis] + window.pads_before[axis] - tap[axis] * window.dilations[axis];
    const int64_t source = spread / window.strides[axis];
    if (spread < 0 || spread % window.strides[axis] != 0 || source >= input_sizes[axis]) return {};
    offset = offset * input_sizes[axis] + source;
  }
  return offset;
}

}  // namespace

Fact Conv::infer(Facts inputs) const {
  check_operands(inputs, window, groups);
  check_channels(inputs[0], inputs[1].shape[1] * groups);
  return {inputs[0].element, window.output_shape(inputs[0], inputs[1].shape[0])};
}

void Conv::reference(Tensors inputs, const Tensor& output) const {
  const Tensor& x = inputs[0];
  const Tensor& weights = inputs[1];
  const Window given = window.resolved(x.extents());
  const Extents sizes = spatial(x.extents());
  const int64_t plane = count_of(sizes);
  const int64_t taps = count_of(window.kernel);
  const int64_t depth = weights.extents()[1];
  const int64_t filters_per_group = weights.extents()[0] / groups;
  int64_t next = 0;
  for_each_index(output.extents(), [&](const Extents& index) {
    const int64_t filter = index[1];
    const int64_t first_plane = (index[0] * groups + filter / filters_per_group) * depth;
    const Window::Overlap overlap = given.overlap(spatial(index), sizes);
    double sum = 0;
    for_each_index(overlap.kernel.extents, [&](const Extents& tap) {
      sum += dot({x, first_plane * plane + overlap.input.at(tap), plane},
                 {weights, filter * depth * taps + overlap.kernel.at(tap), taps}, depth);
    });
    output.set(next++, sum);
  });
}

Window ConvTranspose::resolved(const Extents& input) const {
  Window result = window;
  result.padding = Window::Padding::given;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t total = (full_size(*this, axis, input[axis + 2]) - output_size(*this, axis, input[axis + 2])).value();
    const int64_t half = floor_div(Dim(total), 2).value();
    int64_t& before = result.pads_before[axis];
    if (window.padding != Window::Padding::given) {
      before = window.padding == Window::Padding::same_upper ? half : total - half;
    } else if (!output_sizes.empty()) {
      before = std::max<int64_t>(total - half, 0);  // An output that is asked to be larger grows at its end.
    }
    result.pads_after[axis] = total - before - output_padding[axis];
  }
  return result;
}

Fact ConvTranspose::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  check_operands(inputs, window, groups);
  check_channels(x, inputs[1].shape[0]);
  require(output_padding.rank() == window.rank() && std::ranges::min(output_padding) >= 0,
          "the output padding is {}, but must be {} sizes", output_padding, window.rank());
  require(output_sizes.empty() || output_sizes.rank() == window.rank(), "the output shape is {}, but must be {} sizes",
          output_sizes, window.rank());
  Shape shape{x.shape[0], inputs[1].shape[1] * groups};
  for (int axis = 0; axis < window.rank(); ++axis) {
    shape.push_back(output_size(*this, axis, x.shape[axis + 2]));
    require(may_be_size(shape.back()), "axis {} of the output would have the size {}", axis + 2, shape.back());
  }
  return {x.element, std::move(shape)};
}

void ConvTranspose::reference(Tensors inputs, const Tensor& output) const {
  const Tensor& x = inputs[0];
  const Tensor& weights = inputs[1];
  const Window given = resolved(x.extents());
  const Extents sizes = spatial(x.extents());
  const Strided kernel = Strided::dense(window.kernel);
  const int64_t plane = count_of(sizes);
  const int64_t taps = kernel.count();
  const int64_t depth = weights.extents()[0] / groups;
  const int64_t filters_per_group = weights.extents()[1];
  int64_t next = 0;
  for_each_index(output.extents(), [&](const Extents& index) {
    const int64_t group = index[1] / filters_per_group;
    const int64_t first_plane = (index[0] * groups + group) * depth;
    const int64_t first_kernel = group * depth * filters_per_group + index[1] % filters_per_group;
    const Extents position = spatial(index);
    double sum = 0;
    for_each_index(kernel.extents, [&](const Extents& tap) {
      if (const auto source = source_of(given, position, tap, sizes)) {
        sum += dot({x, first_plane * plane + *source, plane},
                   {weights, first_kernel * taps + kernel.at(tap), filters_per_group * taps}, depth);
      }
    });
    output.set(next++, sum);
  });
}

Window read_conv_window(Arguments& call, Value weights) {
  if (call.has("kernel_shape")) return read_window(call, call.integers("kernel_shape"));
  require_least_rank(weights.fact(), 3, "the weights");
  const Shape kernel = between(weights.shape(), 2, weights.rank());
  if (!kernel.is_known()) {
    fail(ErrorCode::unsupported, "a kernel of the free size {} needs the attribute 'kernel_shape'", kernel);
  }
  return read_window(call, kernel.extents());
}

namespace {

Value convolve(Arguments& call, Op conv) {
  const Value y = emit(std::move(conv), {call[0], call[1]});
  return call[2] ? y + per_channel(call[2], y, "the bias") : y;
}

Value lower_conv(Arguments& call) {
  return convolve(call, Conv{read_conv_window(call, call[1]), call.integer("group", 1)});
}

Value lower_conv_transpose(Arguments& call) {
  ConvTranspose conv{read_conv_window(call, call[1]), call.integer("group", 1)};
  conv.output_padding = call.integers("output_padding", Extents(conv.window.rank(), 0));
  if (call.has("output_shape")) conv.output_sizes = call.integers("output_shape");
  // Some exporters include the batch and the channels.
  if (conv.output_sizes.rank() == conv.window.rank() + 2) conv.output_sizes = spatial(conv.output_sizes);
  return convolve(call, std::move(conv));
}

const Registered<Lowering> lowerings{
    {"Conv", 2, 3, Work::arithmetic, lower_conv},
    {"ConvTranspose", 2, 3, Work::arithmetic, lower_conv_transpose},
};

}  // namespace
}  // namespace sprat
