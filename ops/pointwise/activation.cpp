// Activation functions, as formulas over pointwise arithmetic.
#include "ops/lowering.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

template <Function function>
Value activate(Arguments& call) {
  return compute(function, {call[0]});
}

Value lower_clip(Arguments& call) {
  const Value x = call[0];
  if (call.version() < 11) {
    require(call.inputs().size() == 1, "before opset 11, the bounds of Clip are attributes, not inputs");
    constexpr float largest = std::numeric_limits<float>::max();
    return clip(x, scalar_like(x, call.real("min", -largest)), scalar_like(x, call.real("max", largest)));
  }
  for (const Value bound : {call[1], call[2]}) {
    if (!bound) continue;
    require(bound.element() == x.element(), "a bound is {}, but the input is {}", bound.element(), x.element());
    require_one_element(bound.fact(), "a bound");
  }
  return clip(x, call[1], call[2]);
}

Value lower_relu(Arguments& call) { return clip(call[0], scalar_like(call[0], 0), {}); }

// Without a Where, so that it fuses as float arithmetic.
Value lower_prelu(Arguments& call) {
  require_broadcasts_to(call[1].fact(), call[0].shape(), "the slope");
  const Value zero = scalar_like(call[0], 0);
  const Value negative = clip(call[0], {}, zero) * call[1];
  return clip(call[0], zero, {}) + negative;
}

Value lower_gelu(Arguments& call) {
  return compute(call.choice<bool>("approximate", {"none", "tanh"}) ? Function::gelu_tanh : Function::gelu, {call[0]});
}

Value lower_swish(Arguments& call) {
  const Value x = call[0];
  const float alpha = call.real("alpha", 1);
  return alpha == 1 ? compute(Function::silu, {x}) : x * compute(Function::sigmoid, {x * scalar_like(x, alpha)});
}

Value lower_mish(Arguments& call) { return call[0] * compute(Function::tanh, {activate<Function::softplus>(call)}); }

Value lower_leaky_relu(Arguments& call) {
  return emit(Pointwise{Function::leaky_relu, call.real("alpha", 0.01F)}, {call[0]});
}

Value lower_hard_sigmoid(Arguments& call) {
  return emit(Pointwise{Function::hard_sigmoid, call.real("alpha", 0.2F), call.real("beta", 0.5F)}, {call[0]});
}

Value lower_hard_swish(Arguments& call) { return emit(Pointwise{Function::hard_swish, 1.0 / 6, 0.5}, {call[0]}); }

// x above zero, and below it alpha * (e^(x / width) - 1).
Value exponential_linear(Value x, double alpha, double width = 1) {
  const Value zero = scalar_like(x, 0);
  Value below = clip(x, {}, zero);
  if (width != 1) below = below / scalar_like(x, width);
  const Value negative = compute(Function::expm1, {below}) * scalar_like(x, alpha);
  return clip(x, zero, {}) + negative;
}

Value lower_elu(Arguments& call) { return exponential_linear(call[0], call.real("alpha", 1)); }

Value lower_celu(Arguments& call) {
  const float alpha = call.real("alpha", 1);
  require(alpha != 0, "'alpha' must not be 0");
  return exponential_linear(call[0], alpha, alpha);
}

Value lower_selu(Arguments& call) {
  const Value unscaled = exponential_linear(call[0], call.real("alpha", 1.67326319F));
  return unscaled * scalar_like(call[0], call.real("gamma", 1.05070102F));
}

Value lower_softsign(Arguments& call) {
  require_float(call[0].fact());
  const Value size = activate<Function::abs>(call);
  return call[0] / (size + scalar_like(size, 1));
}

Value where_less(Value a, Value b, Value then, Value otherwise) {
  return compute(Function::where, {compute(Function::less, {a, b}), then, otherwise});
}

Value lower_thresholded_relu(Arguments& call) {
  const Value x = call[0];
  require_float(x.fact());
  return where_less(scalar_like(x, call.real("alpha", 1)), x, x, scalar_like(x, 0));
}

Value lower_shrink(Arguments& call) {
  const Element element = call[0].element();
  const Value x = is_integer(element) ? cast(call[0], Element::f64) : call[0];
  const Value bias = scalar_like(x, call.real("bias", 0));
  const float threshold = call.real("lambd", 0.5F);
  const Value above = where_less(scalar_like(x, threshold), x, x - bias, scalar_like(x, 0));
  return cast(where_less(x, scalar_like(x, -threshold), x + bias, above), element);
}

// The activation of the first input, times the second.
template <Value (*activation)(Arguments&)>
Value gated(Arguments& call) {
  require(std::ranges::equal(call[0].shape(), call[1].shape(), may_equal),
          "the gate has the shape {} and the value {}, but they must be equal", call[0].shape(), call[1].shape());
  return activation(call) * call[1];
}

const Registered<Lowering> lowerings{
    {"Celu", 1, 1, Work::arithmetic, lower_celu},
    {"Clip", 1, 3, Work::arithmetic, lower_clip},
    {"Elu", 1, 1, Work::arithmetic, lower_elu},
    {"GeGLU", 2, 2, Work::arithmetic, gated<lower_gelu>},
    {"Gelu", 1, 1, Work::arithmetic, lower_gelu},
    {"HardSigmoid", 1, 1, Work::arithmetic, lower_hard_sigmoid},
    {"HardSwish", 1, 1, Work::arithmetic, lower_hard_swish},
    {"LeakyRelu", 1, 1, Work::arithmetic, lower_leaky_relu},
    {"Mish", 1, 1, Work::arithmetic, lower_mish},
    {"PRelu", 2, 2, Work::arithmetic, lower_prelu},
    {"Relu", 1, 1, Work::arithmetic, lower_relu},
    {"Selu", 1, 1, Work::arithmetic, lower_selu},
    {"Shrink", 1, 1, Work::arithmetic, lower_shrink},
    {"Sigmoid", 1, 1, Work::arithmetic, activate<Function::sigmoid>},
    {"Softplus", 1, 1, Work::arithmetic, activate<Function::softplus>},
    {"Softsign", 1, 1, Work::arithmetic, lower_softsign},
    {"SwiGLU", 2, 2, Work::arithmetic, gated<lower_swish>},
    {"Swish", 1, 1, Work::arithmetic, lower_swish},
    {"Tanh", 1, 1, Work::arithmetic, activate<Function::tanh>},
    {"ThresholdedRelu", 1, 1, Work::arithmetic, lower_thresholded_relu},
};

}  // namespace
}  // namespace sprat
