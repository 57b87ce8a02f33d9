// The gradients of a convolution: their shape rules, references and lowerings.
#include "ops/gradients/conv.hpp"

#include <algorithm>

#include "ops/core/counted.hpp"
#include "ops/lowering.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

Conv forward_of(const Window& window, int64_t groups, const Extents& x, const Extents& weights) {
  return {with_kernel(window, spatial(weights)).resolved(x), groups};
}

Shape kernel_of(const Shape& weights) { return between(weights, 2, weights.rank()); }

int spatial_axes(const Fact& dy) {
  require(dy.rank() >= 3 && dy.rank() <= 5, "the output's gradient must have rank 3, 4 or 5, not {}", dy.rank());
  return dy.rank() - 2;
}

// The sizes that a list gives, or new symbols if only a run tells.
Shape listed_shape(const Fact& input, int rank, std::string_view what) {
  require_rank(input, 1, what);
  const List list(input, what);
  list.require_length(rank);
  const Shape shape = list.dims().value_or(unknown_shape(rank));
  require(std::ranges::all_of(shape, may_be_size), "{} is {}, which has a negative size", what, shape);
  return shape;
}

// Throws if a convolution of x by the weights provably has no result of dy's shape. True if it provably has.
bool check_shapes(const Window& window, int64_t groups, const Shape& x, const Shape& weights, const Shape& dy) {
  const Fact input{.shape = x};
  window.check(input);
  require(weights.rank() == x.rank(), "the weights must have rank {}, not {}", x.rank(), weights.rank());
  require(groups >= 1, "there are {} groups, but must be at least 1", groups);
  require(!weights[0].is_known() || weights[0].value() % groups == 0,
          "the weights' {} channels do not divide into {} groups", weights[0], groups);
  const Dim channels = weights[1] * groups;
  require(may_equal(x[1], channels), "the input has {} channels, but the weights expect {}", x[1], channels);
  if (!kernel_of(weights).is_known()) return false;
  Shape y = require_windows(with_kernel(window, kernel_of(weights).extents()), input);
  y[1] = weights[0];
  require(std::ranges::equal(y, dy, may_equal), "the output's gradient is {}, but a convolution of {} by {} gives {}",
          dy, x, weights, y);
  return y == dy && x[1] == channels;
}

// Calls `visitor(x, weight, y)` with the offsets of each product that the convolution adds up.
template <class Visitor>
void for_each_product(const Conv& conv, const Extents& x, const Extents& weights, const Extents& y, Visitor visitor) {
  const Extents sizes = spatial(x);
  const int64_t plane = count_of(sizes);
  const int64_t taps = count_of(conv.window.kernel);
  const int64_t depth = weights[1];
  int64_t next = 0;
  for_each_index(y, [&](const Extents& index) {
    const int64_t filter = index[1];
    const int64_t first_plane = (index[0] * conv.groups + filter / (weights[0] / conv.groups)) * depth;
    const Window::Overlap overlap = conv.window.overlap(spatial(index), sizes);
    for_each_index(overlap.kernel.extents, [&](const Extents& tap) {
      const int64_t position = first_plane * plane + overlap.input.at(tap);
      const int64_t weight = filter * depth * taps + overlap.kernel.at(tap);
      for (int64_t c = 0; c < depth; ++c) visitor(position + c * plane, weight + c * taps, next);
    });
    ++next;
  });
}

}  // namespace

ConvTranspose ConvGradInput::transposed(const Extents& x, const Extents& weights) const {
  ConvTranspose conv{forward_of(window, groups, x, weights).window, groups};
  const Window& given = conv.window;
  for (int axis = 0; axis < given.rank(); ++axis) {
    const int64_t padded = x[axis + 2] + given.pads_before[axis] + given.pads_after[axis];
    conv.output_padding.push_back((padded - given.span(axis)) % given.strides[axis]);
  }
  return conv;
}

Fact ConvGradInput::infer(Facts inputs) const {
  const Fact& dy = inputs[0];
  require_same_element(inputs.first(2));
  require(is_float(dy.element) || dy.element == Element::i32, "the inputs are {}, but must be floats, int8 or int32",
          dy.element);
  const Shape x = listed_shape(inputs[2], spatial_axes(dy) + 2, "the input's shape");
  check_shapes(window, groups, x, inputs[1].shape, dy.shape);
  return {dy.element, x};
}

void ConvGradInput::reference(Tensors inputs, const Tensor& output) const {
  const Tensor& dy = inputs[0];
  const Tensor& weights = inputs[1];
  const Conv conv = forward_of(window, groups, output.extents(), weights.extents());
  visit_wide(output.element(), [&]<class Wide>(Wide) {
    CountedVector<Wide> sums(output.count());
    for_each_product(conv, output.extents(), weights.extents(), dy.extents(), [&](int64_t x, int64_t w, int64_t y) {
      sums[x] = wide::add(sums[x], wide::multiply(dy.get<Wide>(y), weights.get<Wide>(w)));
    });
    for (int64_t i = 0; i < output.count(); ++i) output.set(i, sums[i]);
  });
}

Conv ConvGradWeight::forward(const Extents& x, const Extents& weights) const {
  return forward_of(window, groups, x, weights);
}

Fact ConvGradWeight::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  const Fact& dy = inputs[1];
  require_same_element(inputs.first(2));
  require_float(x);
  require_rank(x, spatial_axes(dy) + 2, "the input");
  const Shape weights = listed_shape(inputs[2], x.rank(), "the weights' shape");
  check_shapes(window, groups, x.shape, weights, dy.shape);
  return {x.element, weights};
}

void ConvGradWeight::reference(Tensors inputs, const Tensor& output) const {
  const Tensor& input = inputs[0];
  const Tensor& dy = inputs[1];
  CountedVector<double> sums(output.count());
  for_each_product(forward(input.extents(), output.extents()), input.extents(), output.extents(), dy.extents(),
                   [&](int64_t x, int64_t w, int64_t y) { sums[w] += input.get<double>(x) * dy.get<double>(y); });
  for (int64_t i = 0; i < output.count(); ++i) output.set(i, sums[i]);
}

namespace {

Window read_gradient_window(Arguments& call, Value dy) {
  return read_own_window(call, Extents(spatial_axes(dy.fact()), 1));
}

// ConvTranspose takes the gradient's place if no run could find the shapes at odds, or need other pads.
std::optional<ConvTranspose> as_transposed(const ConvGradInput& gradient, const Values& inputs) {
  const Shape x = gradient.infer(std::array{inputs[0].fact(), inputs[1].fact(), inputs[2].fact()}).shape;
  const Shape& weights = inputs[1].shape();
  if (!is_float(inputs[0].element())) return {};
  if (!check_shapes(gradient.window, gradient.groups, x, weights, inputs[0].shape())) return {};
  Extents sizes(2, 1);
  for (int axis = 2; axis < x.rank(); ++axis) {
    if (!x[axis].is_known() && gradient.window.strides[axis - 2] > 1) return {};
    sizes.push_back(x[axis].is_known() ? x[axis].value() : 1);  // At stride 1, every size has the same pads.
  }
  return gradient.transposed(sizes, joined({1, 1}, kernel_of(weights).extents()));
}

Value lower_conv_grad_input(Arguments& call) {
  const auto widened = [](Value x) { return x.element() == Element::i8 ? cast(x, Element::i32) : x; };
  const Values inputs{widened(call[0]), widened(call[1]), call[2]};
  const ConvGradInput gradient{read_gradient_window(call, call[0]), call.integer("group", 1)};
  if (auto transposed = as_transposed(gradient, inputs)) return emit(*std::move(transposed), {call[0], call[1]});
  return emit(gradient, inputs);
}

Value lower_conv_grad_weight(Arguments& call) {
  return emit(ConvGradWeight{read_gradient_window(call, call[1]), call.integer("group", 1)}, call.inputs());
}

const Registered<Lowering> lowerings{
    {"ai.sprat.ConvGradInput", 3, 3, Work::arithmetic, lower_conv_grad_input},
    {"ai.sprat.ConvGradWeight", 3, 3, Work::arithmetic, lower_conv_grad_weight},
};

}  // namespace
}  // namespace sprat
