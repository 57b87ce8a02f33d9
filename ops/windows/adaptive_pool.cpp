// The adaptive pool: its shape rule, reference and lowering.
#include "ops/windows/adaptive_pool.hpp"

#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {

Pool AdaptivePool::between_sizes(const Extents& input, const Extents& output) const {
  const Extents zeros(input.rank(), 0);
  Window window{.dilations = Extents(input.rank(), 1), .pads_before = zeros, .pads_after = zeros};
  for (int axis = 0; axis < input.rank(); ++axis) {
    window.strides.push_back(input[axis] / output[axis]);
    window.kernel.push_back(input[axis] - (output[axis] - 1) * window.strides[axis]);
  }
  return {mode, window};
}

Fact AdaptivePool::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  if (mode != Pool::Kind::max || (x.element != Element::i8 && x.element != Element::u8)) require_float(x);
  require(x.rank() >= 3 && x.rank() <= 5, "X must have 1 to 3 spatial axes, but has the shape {}", x.shape);
  require_rank(inputs[1], 1, "the output size");
  const List list(inputs[1], "the output size");
  list.require_length(x.rank() - 2);
  const Shape sizes = list.dims().value_or(unknown_shape(x.rank() - 2));
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    require(at_most(1, sizes[axis]).value_or(true) && at_most(sizes[axis], x.shape[axis + 2]).value_or(true),
            "the output size is {}, but must lie between 1 and that of X, which has the shape {}", sizes, x.shape);
  }
  return {x.element, joined(between(x.shape, 0, 2), sizes)};
}

void AdaptivePool::reference(Tensors inputs, const Tensor& output) const {
  between_sizes(spatial(inputs[0].extents()), spatial(output.extents())).reference(inputs, output);
}

namespace {

// A reduction is faster than one large window. An axis of `x` that is empty stays so, for the pool to refuse.
Value reduced_to_one_pixel(Pool::Kind mode, Value x) {
  Value y = reduce(mode == Pool::Kind::max ? Reduce::Kind::max : Reduce::Kind::mean, x, spatial(all_axes(x.rank())));
  for (int axis = 2; axis < x.rank(); ++axis) {
    if (!x.shape()[axis].is_known()) y = slice(y, axis, 0, min(x.shape()[axis], 1));
  }
  return y;
}

Value lower_adaptive_pool(Arguments& call) {
  const AdaptivePool op{call.choice<Pool::Kind>("mode", {"max", "avg"})};
  const int rank = call[0].rank();
  const Shape output = between(op.infer(std::array{call[0].fact(), call[1].fact()}).shape, 2, rank);
  Value x = widen_bytes(call[0]);
  if (output.count() == 1) x = reduced_to_one_pixel(op.mode, x);
  const Shape input = between(x.shape(), 2, rank);
  if (!input.is_known() || !output.is_known()) {
    x = emit(op, {x, call[1]});
  } else if (input != output) {
    x = emit(op.between_sizes(input.extents(), output.extents()), {x});
  }
  return cast(x, call[0].element());
}

const Registered<Lowering> lowerings{{"ai.sprat.AdaptivePool", 2, 2, Work::arithmetic, lower_adaptive_pool}};

}  // namespace
}  // namespace sprat
