// Activation functions that exporters spell out.
#include <numbers>

#include "graph/passes/passes.hpp"

namespace sprat::passes {
namespace {

Pattern product(const Pattern& a, const Pattern& b, const Pattern& c) { return a * b * c | a * c * b | b * c * a; }
Pattern scaled(const Pattern& x, double factor) { return x * factor | x / (1 / factor); }

Match::Rewrite becomes(Pointwise function, const Pattern& x) {
  return [=](const Match& m) { return emit(function, {m[x]}); };
}

// x * (1 + curve) / 2
Pattern gated(const Pattern& x, const Pattern& curve) { return product(x, 0.5, curve + 1) | x * (curve * 0.5 + 0.5); }

Rule gelu() {
  const Floats x;
  constexpr double narrow_sqrt2 = 1.4140625;  // As both 16-bit floats round it.
  const Pattern inner = scaled(x, 1 / std::numbers::sqrt2) | x / narrow_sqrt2 | x * (narrow_sqrt2 / 2);
  return {"GELU", gated(x, apply(Function::erf, inner)), becomes({Function::gelu}, x)};
}

Rule gelu_tanh() {
  constexpr double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double bend = 0.044715;
  const Floats x;
  const Pattern cubic = product(x * x, x, bend) | x * bend * x * x;
  const Pattern inner = (x + cubic) * slope | product(x, slope, product(x, x, bend) + 1);
  return {"GELU by tanh", gated(x, apply(Function::tanh, inner)), becomes({Function::gelu_tanh}, x)};
}

Rule silu() {
  const Floats x;
  const Pattern spelled_out = x / (apply(Function::exp, apply(Function::neg, x)) + 1);
  return {"SiLU", x * apply(Function::sigmoid, x) | spelled_out, becomes({Function::silu}, x)};
}

Pattern relu6(const Pattern& x) {
  const auto clamps_to_six = [](const Node& node) {
    const auto* op = node.as<Pointwise>();
    return op && *op == Pointwise{Function::clamp, 0, 6};
  };
  return node_if(clamps_to_six, {x});
}

Rule hard_sigmoid() {
  const Floats x;
  return {"hard sigmoid", scaled(relu6(x + 3), 1.0 / 6), becomes({Function::hard_sigmoid, 1.0 / 6, 0.5}, x)};
}

Rule hard_swish_by_clip() {
  const Floats x;
  const Pattern ramp = relu6(x + 3);
  return {"hard swish by Clip", scaled(x * ramp, 1.0 / 6) | scaled(x, 1.0 / 6) * ramp,
          becomes({Function::hard_swish, 1.0 / 6, 0.5}, x)};
}

Rule hard_swish() {
  const Floats x;
  const Pattern gate = apply(Function::hard_sigmoid, x);
  return {"hard swish", x * gate, [=](const Match& m) {
            const auto& ramp = m.as<Pointwise>(gate);
            return emit(Pointwise{Function::hard_swish, ramp.alpha, ramp.beta}, {m[x]});
          }};
}

Rules activation_rules() { return {gelu(), gelu_tanh(), silu(), hard_sigmoid(), hard_swish_by_clip(), hard_swish()}; }

const Registered<Topic> topics{{"activation", Phase::idioms, activation_rules}};

}  // namespace
}  // namespace sprat::passes
