// ONNX Runtime's QLinear operators. Each is a float operator between a Dequantize and a Quantize.
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/shape_rules.hpp"
#include "ops/windows/pool.hpp"

namespace sprat {
namespace {

// The tensor at `first`, which its scale and zero point follow.
Value operand(const Arguments& call, size_t first) {
  return dequantize(needed(call, first), single(needed(call, first + 1)), single(call[first + 2]));
}

// The output's scale is at `first`, and its zero point follows.
Value result(const Arguments& call, Value y, size_t first) {
  return quantize_whole(y, needed(call, first), call[first + 1], call[0].element());
}

template <Function function>
Value binary(Arguments& call) {
  return result(call, compute(function, {operand(call, 0), operand(call, 3)}), 6);
}

template <Value (*formula)(Arguments&, Value)>
Value unary(Arguments& call) {
  return result(call, formula(call, operand(call, 0)), 3);
}

Value sigmoid(Arguments& /*call*/, Value x) { return compute(Function::sigmoid, {x}); }
Value leaky_relu(Arguments& call, Value x) {
  return emit(Pointwise{Function::leaky_relu, call.real("alpha", 0.01F)}, {x});
}

Value softmax(Arguments& call, Value x) {
  const Call plain{.name = "Softmax",
                   .version = call.integer("opset") < 13 ? 11 : 13,
                   .attributes = {{"axis", call.integer("axis", -1)}}};
  return lower(plain, {x}, call.emitter()).front();
}

Value average(Arguments& call, Value x) {
  const auto kind = call.flag("count_include_pad") ? Pool::Kind::average_with_pads : Pool::Kind::average;
  return emit(Pool{kind, read_window(call, call.integers("kernel_shape"))}, {x});
}

Value global_average(Arguments& /*call*/, Value x) {
  return reduce(Reduce::Kind::mean, x, between(all_axes(x.rank()), 2, x.rank()));
}

template <Value (*formula)(Arguments&, Value)>
Value pooled(Arguments& call, Value x) {
  require_least_rank(x.fact(), 3, "the input");
  if (!call.flag("channels_last")) return formula(call, x);
  const Extents axes = all_axes(x.rank());
  const Value y = formula(call, transpose(x, joined({0, x.rank() - 1}, between(axes, 1, x.rank() - 1))));
  return transpose(y, joined(joined({0}, between(axes, 2, x.rank())), {1}));
}

Value lower_concat(Arguments& call) {
  const size_t count = call.inputs().size();
  require(count % 3 == 2, "there are {} inputs, but must be 2, and 3 more for each tensor", count);
  Values parts;
  for (size_t first = 2; first < count; first += 3) parts.push_back(operand(call, first));
  return result(call, emit(Concat{axis_in(call.integer("axis"), parts[0].rank())}, parts), 0);
}

Value lower_where(Arguments& call) {
  return result(call, compute(Function::where, {call[0], operand(call, 1), operand(call, 4)}), 7);
}

const Registered<Lowering> lowerings{
    {"com.microsoft.QLinearAdd", 2, 8, Work::movement, binary<Function::add>},
    {"com.microsoft.QLinearAveragePool", 2, 5, Work::movement, unary<pooled<average>>},
    {"com.microsoft.QLinearConcat", 5, Lowering::variadic, Work::movement, lower_concat},
    {"com.microsoft.QLinearGlobalAveragePool", 2, 5, Work::movement, unary<pooled<global_average>>},
    {"com.microsoft.QLinearLeakyRelu", 2, 5, Work::movement, unary<leaky_relu>},
    {"com.microsoft.QLinearMul", 2, 8, Work::movement, binary<Function::mul>},
    {"com.microsoft.QLinearSigmoid", 2, 5, Work::movement, unary<sigmoid>},
    {"com.microsoft.QLinearSoftmax", 2, 5, Work::movement, unary<softmax>},
    {"com.microsoft.QLinearWhere", 9, 9, Work::movement, lower_where},
};

}  // namespace
}  // namespace sprat
