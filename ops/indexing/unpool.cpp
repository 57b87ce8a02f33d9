// MaxUnpool, which scatters the maxima of windows back into an image of zeros.
#include "ops/indexing/scatter.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/shape_rules.hpp"
#include "ops/windows/window.hpp"

namespace sprat {
namespace {

Value lower_max_unpool(Arguments& call) {
  const Value x = call[0];
  require_float(x.fact());
  require(std::ranges::equal(x.shape(), call[1].shape(), may_equal), "the indices must have the shape {}, not {}",
          x.shape(), call[1].shape());
  const Window window = read_window(call, call.integers("kernel_shape"));
  window.check(x.fact());
  Shape shape = x.shape();
  for (int axis = 0; axis < window.rank(); ++axis) {
    shape[axis + 2] = (shape[axis + 2] - 1) * window.strides[axis] + window.span(axis) - window.pads_before[axis] -
                      window.pads_after[axis];
  }
  if (call[2]) List(call[2].fact(), "the output shape").require_length(x.rank());
  const Value zeros =
      call[2] ? emit(Expand{}, {zero_like(x), reshape(call[2], {x.rank()})}) : expand(zero_like(x), shape);
  const auto flat = [](Value value) { return reshape(value, {value.shape().count()}); };
  return reshape(emit(ScatterElements{}, {flat(zeros), flat(call[1]), flat(x)}), zeros.shape());
}

const Registered<Lowering> lowerings{
    {"MaxUnpool", 2, 3, Work::movement, lower_max_unpool},
};

}  // namespace
}  // namespace sprat
