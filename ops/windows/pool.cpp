// Pools: their shape rules, references and lowerings.
#include "ops/windows/pool.hpp"

#include <algorithm>
#include <cmath>

#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/shape_rules.hpp"
#include "ops/windows/pool_reference.hpp"

namespace sprat {
namespace {

// Fewer than the kernel has, if the output's size was rounded up.
double taps_with_pads(const Window& given, const Extents& position, const Extents& input) {
  double count = 1;
  for (int axis = 0; axis < given.rank(); ++axis) {
    const int64_t padded = given.pads_before[axis] + input[axis + 2] + given.pads_after[axis];
    const int64_t room = padded - position[axis] * given.strides[axis];
    count *= static_cast<double>(std::min(given.kernel[axis], (room - 1) / given.dilations[axis] + 1));
  }
  return count;
}

// The offset that an element would have if the spatial axes were stored in reverse order.
int64_t column_major_offset(int64_t offset, const Extents& extents) {
  int64_t within_plane = 0;
  int64_t plane = 1;
  for (int axis = extents.rank() - 1; axis >= 2; --axis) {
    within_plane = within_plane * extents[axis] + offset % extents[axis];
    offset /= extents[axis];
    plane *= extents[axis];
  }
  return offset * plane + within_plane;
}

}  // namespace

Fact Pool::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  if (kind != Kind::max || (x.element != Element::i8 && x.element != Element::u8)) require_float(x);
  require_least_rank(x, 3, "the input");
  return {x.element, window.output_shape(x, x.shape[1])};
}

void Pool::reference(Tensors inputs, const Tensor& output) const {
  const Tensor& x = inputs[0];
  const Window given = window.resolved(x.extents());
  for_each_window(given, x, output, [&](int64_t at, const Extents& position, const Strided& taps) {
    if (kind == Kind::max) return output.set(at, first_maximum(x, taps).value);
    const double count =
        kind == Kind::average ? static_cast<double>(taps.count()) : taps_with_pads(given, position, x.extents());
    output.set(at, sum_of(x, taps) / std::max(count, 1.0));
  });
}

Fact MaxPoolIndices::infer(Facts inputs) const {
  return {Element::i64, Pool{Pool::Kind::max, window}.infer(inputs).shape};
}

void MaxPoolIndices::reference(Tensors inputs, const Tensor& output) const {
  const Tensor& x = inputs[0];
  for_each_window(window.resolved(x.extents()), x, output, [&](int64_t at, const Extents&, const Strided& taps) {
    const int64_t offset = first_maximum(x, taps).offset;
    output.set(at, column_major && offset >= 0 ? column_major_offset(offset, x.extents()) : offset);
  });
}

Value widen_bytes(Value x) {
  return x.element() == Element::i8 || x.element() == Element::u8 ? cast(x, Element::f32) : x;
}

namespace {

Values lower_max_pool(Arguments& call) {
  const Window window = read_window(call, call.integers("kernel_shape"));
  const bool column_major = call.flag("storage_order");
  const Value x = widen_bytes(call[0]);
  Values outputs{cast(emit(Pool{Pool::Kind::max, window}, {x}), call[0].element())};
  if (call.output_count() > 1) outputs.push_back(emit(MaxPoolIndices{window, column_major}, {x}));
  return outputs;
}

// The specification does not say whether what a window overhangs counts as pads. ONNX's reference and its one test,
// which is dilated, count it. PyTorch, which has no dilation here, does not, and its exports rely on that.
Value average_counting_overhang(Value x, Pool pool) {
  const Shape shape = pool.infer(std::array{x.fact()}).shape;
  Window& window = pool.window;
  window.round_up = false;
  for (int axis = 0; axis < window.rank(); ++axis) window.pads_after[axis] += window.strides[axis] - 1;
  Value y = emit(pool, {x});
  for (int axis = 2; axis < shape.rank(); ++axis) y = slice(y, axis, 0, shape[axis]);
  return y;
}

Value lower_average_pool(Arguments& call) {
  const Pool::Kind kind = call.flag("count_include_pad") ? Pool::Kind::average_with_pads : Pool::Kind::average;
  const Window window = read_window(call, call.integers("kernel_shape"));
  const bool may_overhang = window.round_up && window.padding == Window::Padding::given;
  const bool is_dilated = window.dilations != Extents(window.rank(), 1);
  if (kind == Pool::Kind::average_with_pads && may_overhang && is_dilated)
    return average_counting_overhang(call[0], {kind, window});
  return emit(Pool{kind, window}, {call[0]});
}

// `sum` adds up the powers.
template <class Sum>
Value lp_norm(Arguments& call, Sum sum) {
  const Value x = call[0];
  const auto p = static_cast<double>(call.integer("p", 2));
  require(p >= 1, "p is {}, but must be at least 1", p);
  require_float(x.fact());
  require_least_rank(x.fact(), 3, "the input");
  if (p == 2) return compute(Function::sqrt, {sum(x * x)});
  const Value magnitudes = compute(Function::abs, {x});
  if (p == 1) return sum(magnitudes);
  return compute(Function::pow, {sum(compute(Function::pow, {magnitudes, scalar_like(x, p)})), scalar_like(x, 1 / p)});
}

// The same windows, with pads so wide that none sticks out of them.
Window padded_fully(Window window) {
  for (int axis = 0; axis < window.rank() && window.round_up; ++axis) {
    window.pads_after[axis] = std::min(window.pads_after[axis] + window.strides[axis], window.span(axis)) - 1;
  }
  window.round_up = false;
  return window;
}

Value lower_lp_pool(Arguments& call) {
  const Window window = read_window(call, call.integers("kernel_shape"));
  window.check(call[0].fact());
  return lp_norm(call, [&](Value powers) {
    const Value means = emit(Pool{Pool::Kind::average_with_pads, padded_fully(window)}, {powers});
    return means * scalar_like(means, static_cast<double>(count_of(window.kernel)));
  });
}

Value lower_global_lp_pool(Arguments& call) {
  return lp_norm(call,
                 [](Value powers) { return reduce(Reduce::Kind::sum, powers, spatial(all_axes(powers.rank()))); });
}

const Registered<Lowering> lowerings{
    {"AveragePool", 1, 1, Work::arithmetic, lower_average_pool},
    {"GlobalLpPool", 1, 1, Work::arithmetic, lower_global_lp_pool},
    {"LpPool", 1, 1, Work::arithmetic, lower_lp_pool},
    {"MaxPool", 1, 1, Work::arithmetic, lower_max_pool},
};

}  // namespace
}  // namespace sprat
