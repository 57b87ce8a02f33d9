// Operators that are formulas over the positions of elements: diagonals, one-hot codes and reversals.
#include "ops/indexing/gather.hpp"
#include "ops/indexing/scatter.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/shape_rules.hpp"
#include "ops/text/strings.hpp"

namespace sprat {
namespace {

Value where(Value mask, Value chosen, Value otherwise) {
  if (chosen.element() == Element::string) return where_strings(mask, chosen, otherwise);
  return compute(Function::where, {mask, chosen, otherwise});
}

// For the matrices of `x`: the number of each column, and the column in which each row meets the diagonal `k`.
Values columns_and_diagonal(Value x, Value k) {
  constexpr double far = 0x1p62;  // Beyond any matrix, and far from overflow.
  k = compute(Function::min, {compute(Function::max, {k, scalar_like(k, -far)}), scalar_like(k, far)});
  const Value rows = along(count_up(x.emitter(), x.fact().dim(-2)), 0, 2);
  return {count_up(x.emitter(), x.fact().dim(-1)), rows + reshape(k, {})};
}

Value lower_eye_like(Arguments& call) {
  const Value x = call[0];
  require_rank(x.fact(), 2, "the input");
  const Value k = constant_list(call.emitter(), {call.integer("k", 0)});
  const Element element = call.has("dtype") ? element_numbered(call.integer("dtype")) : x.element();
  return cast(compute(Function::equal, columns_and_diagonal(x, k)), element);
}

Value lower_trilu(Arguments& call) {
  const Value x = call[0];
  require_least_rank(x.fact(), 2, "the input");
  const Value k = call[1] ? call[1] : constant_list(call.emitter(), {0});
  require(k.element() == Element::i64, "k is {}, but must be int64", k.element());
  require_one_element(k.fact(), "k");
  Values sides = columns_and_diagonal(x, k);
  if (call.flag("upper", true)) std::swap(sides[0], sides[1]);
  return where(compute(Function::less_or_equal, sides), x, zero_like(x));
}

Value lower_one_hot(Arguments& call) {
  const int rank = call[0].rank() + 1;
  const int axis = axis_in(call.integer("axis", -1), rank);
  require_one_element(call[1].fact(), "the depth");
  require(may_equal(call[2].shape().count(), 2), "there must be 2 values, not the shape {}", call[2].shape());
  const Value depth = reshape(cast(call[1], Element::i64), {});
  Value indices = cast(call[0], Element::i64);
  if (call.version() >= 11) {
    indices = where(compute(Function::less, {indices, zero_like(indices)}), indices + depth, indices);
  }
  indices = emit(Unsqueeze{}, {indices, constant_list(call.emitter(), {axis})});
  const Value is_hot = compute(Function::equal, {indices, along(count_up_to(depth), axis, rank)});
  const Value values = reshape(call[2], {2});
  return where(is_hot, slice(values, 0, 1, 2), slice(values, 0, 0, 1));
}

Value lower_reverse_sequence(Arguments& call) {
  const Value x = call[0];
  require_least_rank(x.fact(), 2, "the input");
  const int time_axis = axis_in(call.integer("time_axis", 0), x.rank());
  const int batch_axis = axis_in(call.integer("batch_axis", 1), x.rank());
  require(time_axis + batch_axis == 1, "the time and batch axes are {} and {}, but must be 0 and 1 in either order",
          time_axis, batch_axis);
  const Dim steps = x.shape()[time_axis];
  const Value checked = bounded(call[1], call.emitter().sizes({steps}), "a sequence's length");
  const Value lengths = along(reshape(cast(checked, Element::i64), {x.shape()[batch_axis]}), batch_axis, x.rank());
  const Value times = along(count_up(call.emitter(), steps), time_axis, x.rank());
  const Value mirrored = lengths - scalar_like(lengths, 1) - times;
  const Value sources = where(compute(Function::less, {times, lengths}), mirrored, times);
  return gather_elements(x, expand(sources, x.shape()), time_axis);
}

const Registered<Lowering> lowerings{
    {"EyeLike", 1, 1, Work::movement, lower_eye_like},
    {"OneHot", 3, 3, Work::movement, lower_one_hot},
    {"ReverseSequence", 2, 2, Work::movement, lower_reverse_sequence},
    {"Trilu", 1, 2, Work::movement, lower_trilu},
};

}  // namespace
}  // namespace sprat
