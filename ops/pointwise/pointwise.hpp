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
  round,  // Ties go to the even number.
  sign,
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,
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
  // The quotient, rounded with halves away from zero. It is one function so that no pass turns its division into a
  // product, which would move ties. Floats only.
  div_round,
  mod,   // The remainder with the sign of the divisor.
  fmod,  // The remainder with the sign of the dividend.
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
  // Of two integers.
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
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

// Between any two types but strings.
struct Cast {
  enum class Rounding : uint8_t { up, down, nearest };

  static constexpr std::string_view name = "Cast";
  static constexpr bool any_element = true;
  Element to = Element::f32;
  bool implied = false;  // The file has no such node: it widens an operand to f32, or rounds the result back.
  // What is too large for an 8-bit float gives the largest one, and not infinity or NaN.
  bool saturate = true;
  Rounding rounding = Rounding::up;  // To float8e8m0.

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Cast&) const = default;
};

// Emits a function that takes no `alpha` or `beta`.
Value compute(Function function, Values inputs);
// Either bound may be null.
Value clip(Value x, Value low, Value high);
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
// `x` itself if it has that type.
Value cast(Value x, Element to);
// In float32, if it is narrower. Null stays null.
Value widen(Value x);
// A result that was computed in a wider type, in the type in which it is stored.
Value round_to(Value x, Element stored);

}  // namespace sprat
