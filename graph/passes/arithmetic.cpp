// Cheaper spellings of pointwise arithmetic, and one spelling for the rules that follow to match.
#include <algorithm>
#include <cmath>

#include "graph/passes/passes.hpp"
#include "ops/movement/movement.hpp"

namespace sprat::passes {
namespace {

bool is_expand(Value value) { return producer_of(value) && producer_of(value)->as<Expand>(); }

// Pointwise operators broadcast by themselves. An Expand that is still needed comes after them, and costs nothing.
Rule expand_last() {
  const auto reads_expand = [](const Node& node) {
    return (node.as<Pointwise>() || node.as<Cast>()) && std::ranges::any_of(node.inputs, is_expand);
  };
  return {"arithmetic before Expand", node_if(reads_expand, {}), [](const Match& m) {
            Values operands = m.root_node().inputs;
            for (Value& operand : operands) {
              if (is_expand(operand)) operand = producer_of(operand)->inputs.front();
            }
            return expanded(emit(*m.root_node().op(), operands), m.root().shape());
          }};
}

Rule small_power() {
  const Floats x;
  const Scalar exponent;
  return {"Pow as Mul", apply(Function::pow, x, exponent), [=](const Match& m) {
            if (m.number(exponent) == 1) return m[x];
            if (m.number(exponent) == 2) return m[x] * m[x];
            return m.number(exponent) == 3 ? m[x] * m[x] * m[x] : decline;
          }};
}

// Any other reciprocal is rounded, and a Floor or a comparison further on could make a whole step of that.
Rule divide_by_power_of_two() {
  const Floats x;
  const Scalar divisor;
  return {"Div as Mul", x / divisor, [=](const Match& m) {
            int exponent = 0;
            const bool is_exact = std::abs(std::frexp(m.number(divisor), &exponent)) == 0.5 && std::abs(exponent) < 120;
            return is_exact ? m[x] * (scalar_like(m[x], 1) / m[divisor]) : decline;
          }};
}

Rule subtract_constant() {
  const Floats x;
  const Constant amount;
  return {"Sub as Add", x - amount, [=](const Match& m) {
            return is_small_constant(m[amount]) ? m[x] + emit(Pointwise{Function::neg}, {m[amount]}) : decline;
          }};
}

Rules arithmetic_rules() { return {expand_last(), small_power(), divide_by_power_of_two(), subtract_constant()}; }

const Registered<Topic> topics{{"arithmetic", Phase::simplifications, arithmetic_rules}};

}  // namespace
}  // namespace sprat::passes
