// Pointwise operators: their shape rules and lowerings.
#include "ops/pointwise.hpp"

#include <cmath>

#include "ops/lowering.hpp"
#include "ops/rules.hpp"
#include "ops/shapes.hpp"

namespace sprat {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

enum class Domain : uint8_t { floats, numbers, bools, any };

struct Signature {
  std::string_view name;
  Domain domain;
};

Signature signature(Function function) {
  // clang-format off
  switch (function) {
    using enum Function;
    using enum Domain;
    case abs: return {"Abs", numbers};
    case neg: return {"Neg", numbers};
    case floor: return {"Floor", floats};
    case ceil: return {"Ceil", floats};
    case sqrt: return {"Sqrt", floats};
    case exp: return {"Exp", floats};
    case log: return {"Log", floats};
    case erf: return {"Erf", floats};
    case tanh: return {"Tanh", floats};
    case sigmoid: return {"Sigmoid", floats};
    case softplus: return {"Softplus", floats};
    case silu: return {"Silu", floats};
    case gelu: return {"Gelu", floats};
    case gelu_tanh: return {"GeluTanh", floats};
    case clamp: return {"Clamp", floats};
    case leaky_relu: return {"LeakyRelu", floats};
    case hard_sigmoid: return {"HardSigmoid", floats};
    case hard_swish: return {"HardSwish", floats};
    case add: return {"Add", numbers};
    case sub: return {"Sub", numbers};
    case mul: return {"Mul", numbers};
    case div: return {"Div", numbers};
    case pow: return {"Pow", numbers};
    case max: return {"Max", numbers};
    case min: return {"Min", numbers};
    case is_nan: return {"IsNaN", floats};
    case equal: return {"Equal", any};
    case less: return {"Less", numbers};
    case less_or_equal: return {"LessOrEqual", numbers};
    case logical_not: return {"Not", bools};
    case logical_and: return {"And", bools};
    case logical_or: return {"Or", bools};
    case where: return {"Where", any};
  }
  // clang-format on
  __builtin_unreachable();
}

void require_in(Domain domain, const Fact& input) {
  if (domain == Domain::floats) require_float(input);
  if (domain == Domain::numbers) require_number(input);
  require(domain != Domain::bools || input.element == Element::boolean, "the input is {}, but must be bool",
          input.element);
}

}  // namespace

int arity(Function function) {
  if (function == Function::where) return 3;
  return function < Function::add || function == Function::is_nan || function == Function::logical_not ? 1 : 2;
}

std::string_view Pointwise::name() const { return signature(function).name; }

Fact Pointwise::infer(Facts inputs) const {
  require(std::ssize(inputs) == arity(function), "{} takes {} inputs, not {}", name(), arity(function), inputs.size());
  const bool selects = function == Function::where;
  require(!selects || inputs[0].element == Element::boolean, "the condition is {}, but must be bool",
          inputs[0].element);
  require_same_element(inputs.subspan(selects ? 1 : 0));
  require_in(signature(function).domain, inputs.back());

  Fact result{function >= Function::is_nan && !selects ? Element::boolean : inputs.back().element, inputs[0].shape};
  for (const Fact& input : inputs.subspan(1)) result.shape = broadcast(result.shape, input.shape);
  return result;
}

Fact Cast::infer(Facts inputs) const { return {to, inputs[0].shape}; }

Value compute(Function function, Values inputs) { return emit(Pointwise{function}, std::move(inputs)); }
Value operator+(Value a, Value b) { return compute(Function::add, {a, b}); }
Value operator-(Value a, Value b) { return compute(Function::sub, {a, b}); }
Value operator*(Value a, Value b) { return compute(Function::mul, {a, b}); }
Value operator/(Value a, Value b) { return compute(Function::div, {a, b}); }
Value cast(Value x, Element to) { return x.element() == to ? x : emit(Cast{to}, {x}); }

namespace {

template <Function function>
Value plain(Arguments& call) {
  return compute(function, call.inputs());
}

template <Function function>
Value swapped(Arguments& call) {
  return compute(function, {call[1], call[0]});
}

template <Function function>
Value folded(Arguments& call) {
  Value result = call[0];
  for (const Value input : std::span(call.inputs()).subspan(1)) result = compute(function, {result, input});
  return result;
}

// Either bound may be null.
Value clip(Value x, Value low, Value high) {
  const std::optional<double> alpha = low ? low.fact().scalar() : -infinity;
  const std::optional<double> beta = high ? high.fact().scalar() : infinity;
  if (is_float(x.element()) && alpha && beta && !std::isunordered(*alpha, *beta)) {
    return emit(Pointwise{Function::clamp, *alpha, *beta}, {x});
  }
  if (low) x = compute(Function::max, {x, reshape(low, {})});
  return high ? compute(Function::min, {x, reshape(high, {})}) : x;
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

// The result has the base's type, whatever the exponent's.
Value lower_pow(Arguments& call) {
  require_number(call[0].fact());
  require_number(call[1].fact());
  const Element base = call[0].element();
  const Element exponent = call[1].element();
  const Element for_integer_base = is_float(exponent) ? Element::f64 : Element::i64;
  const Element common = is_float(base) || base == exponent ? base : for_integer_base;
  return cast(compute(Function::pow, {cast(call[0], common), cast(call[1], common)}), base);
}

// Opsets 9 to 12 allow integers.
Value lower_erf(Arguments& call) {
  const Element element = call[0].element();
  return cast(compute(Function::erf, {cast(call[0], is_integer(element) ? Element::f64 : element)}), element);
}

Value lower_gelu(Arguments& call) {
  return compute(call.choice<bool>("approximate", {"none", "tanh"}) ? Function::gelu_tanh : Function::gelu, {call[0]});
}

Value lower_swish(Arguments& call) {
  const Value x = call[0];
  const float alpha = call.real("alpha", 1);
  return alpha == 1 ? compute(Function::silu, {x}) : x * compute(Function::sigmoid, {x * scalar_like(x, alpha)});
}

Value lower_mish(Arguments& call) { return call[0] * compute(Function::tanh, {plain<Function::softplus>(call)}); }

Value lower_leaky_relu(Arguments& call) {
  return emit(Pointwise{Function::leaky_relu, call.real("alpha", 0.01F)}, {call[0]});
}

Value lower_hard_sigmoid(Arguments& call) {
  return emit(Pointwise{Function::hard_sigmoid, call.real("alpha", 0.2F), call.real("beta", 0.5F)}, {call[0]});
}

Value lower_hard_swish(Arguments& call) { return emit(Pointwise{Function::hard_swish, 1.0 / 6, 0.5}, {call[0]}); }

Value lower_reciprocal(Arguments& call) {
  require_float(call[0].fact());
  return scalar_like(call[0], 1) / call[0];
}

Value lower_mean(Arguments& call) {
  return folded<Function::add>(call) / scalar_like(call[0], static_cast<double>(call.inputs().size()));
}

Value lower_xor(Arguments& call) {
  require_in(Domain::bools, call[0].fact());
  return compute(Function::logical_not, {plain<Function::equal>(call)});
}

Value cast_input(Arguments& call, Element to) {
  call.ignore({"saturate", "round_mode"});  // They concern 8-bit floats only.
  return cast(call[0], to);
}

constexpr Lowering lowerings[] = {
    {"Abs", 1, 1, Work::arithmetic, plain<Function::abs>},
    {"Add", 2, 2, Work::arithmetic, plain<Function::add>},
    {"And", 2, 2, Work::comparison, plain<Function::logical_and>},
    {"Cast", 1, 1, Work::movement,
     [](Arguments& call) { return cast_input(call, element_numbered(call.integer("to"))); }},
    {"CastLike", 2, 2, Work::movement, [](Arguments& call) { return cast_input(call, call[1].element()); }},
    {"Ceil", 1, 1, Work::arithmetic, plain<Function::ceil>},
    {"Clip", 1, 3, Work::arithmetic, lower_clip},
    {"Div", 2, 2, Work::arithmetic, plain<Function::div>},
    {"Equal", 2, 2, Work::comparison, plain<Function::equal>},
    {"Erf", 1, 1, Work::arithmetic, lower_erf},
    {"Exp", 1, 1, Work::arithmetic, plain<Function::exp>},
    {"Floor", 1, 1, Work::arithmetic, plain<Function::floor>},
    {"Gelu", 1, 1, Work::arithmetic, lower_gelu},
    {"Greater", 2, 2, Work::comparison, swapped<Function::less>},
    {"GreaterOrEqual", 2, 2, Work::comparison, swapped<Function::less_or_equal>},
    {"HardSigmoid", 1, 1, Work::arithmetic, lower_hard_sigmoid},
    {"HardSwish", 1, 1, Work::arithmetic, lower_hard_swish},
    {"IsNaN", 1, 1, Work::comparison, plain<Function::is_nan>},
    {"LeakyRelu", 1, 1, Work::arithmetic, lower_leaky_relu},
    {"Less", 2, 2, Work::comparison, plain<Function::less>},
    {"LessOrEqual", 2, 2, Work::comparison, plain<Function::less_or_equal>},
    {"Log", 1, 1, Work::arithmetic, plain<Function::log>},
    {"Max", 1, Lowering::variadic, Work::arithmetic, folded<Function::max>},
    {"Mean", 1, Lowering::variadic, Work::arithmetic, lower_mean},
    {"Min", 1, Lowering::variadic, Work::arithmetic, folded<Function::min>},
    {"Mish", 1, 1, Work::arithmetic, lower_mish},
    {"Mul", 2, 2, Work::arithmetic, plain<Function::mul>},
    {"Neg", 1, 1, Work::arithmetic, plain<Function::neg>},
    {"Not", 1, 1, Work::comparison, plain<Function::logical_not>},
    {"Or", 2, 2, Work::comparison, plain<Function::logical_or>},
    {"Pow", 2, 2, Work::mixed_arithmetic, lower_pow},
    {"PRelu", 2, 2, Work::arithmetic, lower_prelu},
    {"Reciprocal", 1, 1, Work::arithmetic, lower_reciprocal},
    {"Relu", 1, 1, Work::arithmetic, lower_relu},
    {"Sigmoid", 1, 1, Work::arithmetic, plain<Function::sigmoid>},
    {"Softplus", 1, 1, Work::arithmetic, plain<Function::softplus>},
    {"Sqrt", 1, 1, Work::arithmetic, plain<Function::sqrt>},
    {"Sub", 2, 2, Work::arithmetic, plain<Function::sub>},
    {"Sum", 1, Lowering::variadic, Work::arithmetic, folded<Function::add>},
    {"Swish", 1, 1, Work::arithmetic, lower_swish},
    {"Tanh", 1, 1, Work::arithmetic, plain<Function::tanh>},
    {"Where", 3, 3, Work::movement, plain<Function::where>},
    {"Xor", 2, 2, Work::comparison, lower_xor},
};

}  // namespace

Lowerings pointwise_lowerings() { return lowerings; }

}  // namespace sprat
