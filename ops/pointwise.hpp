// Operators that compute each output element from the matching elements of their broadcast inputs.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

enum class Function : uint8_t {
  // Of one number.
  abs,
  neg,
  floor,
  ceil,
  sqrt,
  exp,
  log,
  erf,
  tanh,
  sigmoid,
  softplus,
  silu,
  gelu,
  gelu_tanh,
  clamp,         // min(max(x, alpha), beta), and NaN stays. Relu is clamp(0, infinity). Floats only.
  leaky_relu,    // x < 0 ? alpha * x : x
  hard_sigmoid,  // clamp(alpha * x + beta, 0, 1)
  hard_swish,    // x * clamp(alpha * x + beta, 0, 1)
  // Of two numbers. `max` and `min` give NaN if either is.
  add,
  sub,
  mul,
  div,
  pow,
  max,
  min,
  // With a bool among the inputs or as the result.
  is_nan,
  equal,
  less,
  less_or_equal,
  logical_not,
  logical_and,
  logical_or,
  where,
};

int arity(Function function);

struct Pointwise {
  Function function = Function::add;
  double alpha = 0;
  double beta = 0;

  std::string_view name() const;
  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Pointwise&) const = default;
};

struct Cast {
  static constexpr std::string_view name = "Cast";
  Element to = Element::f32;
  bool implied = false;  // The file has no such node: it rounds a result that was computed in a wider type.

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Cast&) const = default;
};

// Emits a function that takes no `alpha` or `beta`.
Value compute(Function function, Values inputs);
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
// `x` itself if it has that type.
Value cast(Value x, Element to);

}  // namespace sprat
