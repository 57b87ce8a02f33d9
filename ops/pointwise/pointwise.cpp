// Pointwise operators: their shape rules and lowerings.
#include "ops/pointwise/pointwise.hpp"

#include <cmath>

#include "ops/lowering.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/shape_rules.hpp"
#include "ops/text/strings.hpp"

namespace sprat {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

enum class Domain : uint8_t { floats, integers, numbers, bools, any };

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
    case round: return {"Round", floats};
    case sign: return {"Sign", numbers};
    case sin: return {"Sin", floats};
    case cos: return {"Cos", floats};
    case tan: return {"Tan", floats};
    case asin: return {"Asin", floats};
    case acos: return {"Acos", floats};
    case atan: return {"Atan", floats};
    case sinh: return {"Sinh", floats};
    case cosh: return {"Cosh", floats};
    case asinh: return {"Asinh", floats};
    case acosh: return {"Acosh", floats};
    case atanh: return {"Atanh", floats};
    case expm1: return {"Expm1", floats};
    case log1p: return {"Log1p", floats};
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
    case div_round: return {"DivRound", floats};
    case mod: return {"Mod", numbers};
    case fmod: return {"Fmod", numbers};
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
    case bit_and: return {"BitwiseAnd", integers};
    case bit_or: return {"BitwiseOr", integers};
    case bit_xor: return {"BitwiseXor", integers};
    case shift_left: return {"ShiftLeft", integers};
    case shift_right: return {"ShiftRight", integers};
  }
  // clang-format on
  __builtin_unreachable();
}

void require_in(Domain domain, const Fact& input) {
  if (domain == Domain::floats) require_float(input);
  if (domain == Domain::numbers) require_number(input);
  require(domain != Domain::integers || is_integer(input.element), "the input is {}, but must be an integer",
          input.element);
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

  const bool decides = function >= Function::is_nan && function < Function::where;
  Fact result{decides ? Element::boolean : inputs.back().element, inputs[0].shape};
  for (const Fact& input : inputs.subspan(1)) result.shape = broadcast(result.shape, input.shape);
  return result;
}

Value compute(Function function, Values inputs) { return emit(Pointwise{function}, std::move(inputs)); }
Value operator+(Value a, Value b) { return compute(Function::add, {a, b}); }
Value operator-(Value a, Value b) { return compute(Function::sub, {a, b}); }
Value operator*(Value a, Value b) { return compute(Function::mul, {a, b}); }
Value operator/(Value a, Value b) { return compute(Function::div, {a, b}); }

Value clip(Value x, Value low, Value high) {
  const std::optional<double> alpha = low ? low.fact().scalar() : -infinity;
  const std::optional<double> beta = high ? high.fact().scalar() : infinity;
  if (is_float(x.element()) && alpha && beta && !std::isunordered(*alpha, *beta)) {
    return emit(Pointwise{Function::clamp, *alpha, *beta}, {x});
  }
  if (low) x = compute(Function::max, {x, reshape(low, {})});
  return high ? compute(Function::min, {x, reshape(high, {})}) : x;
}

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

Value lower_reciprocal(Arguments& call) {
  require_float(call[0].fact());
  return scalar_like(call[0], 1) / call[0];
}

Value lower_mean(Arguments& call) {
  return folded<Function::add>(call) / scalar_like(call[0], static_cast<double>(call.inputs().size()));
}

Value lower_mod(Arguments& call) {
  const int64_t truncates = call.integer("fmod", 0);
  require(truncates == 0 || truncates == 1, "'fmod' is {}, but must be 0 or 1", truncates);
  return compute(truncates == 1 ? Function::fmod : Function::mod, call.inputs());
}

Value lower_bit_shift(Arguments& call) {
  require(call.has("direction"), "the attribute 'direction' is missing");
  const bool is_right = call.choice<bool>("direction", {"LEFT", "RIGHT"});
  return compute(is_right ? Function::shift_right : Function::shift_left, call.inputs());
}

Value lower_bitwise_not(Arguments& call) {
  require_in(Domain::integers, call[0].fact());
  const Tensor all_bits(call[0].element(), {});
  all_bits.set(0, int64_t{-1});
  return compute(Function::bit_xor, {call[0], call.emitter().constant(all_bits)});
}

Value with_small_floats_widened(Value x) { return is_small_float(x.element()) ? cast(x, Element::f32) : x; }

Value lower_is_nan(Arguments& call) { return compute(Function::is_nan, {with_small_floats_widened(call[0])}); }

Value lower_is_inf(Arguments& call) {
  const Value x = with_small_floats_widened(call[0]);
  require_float(x.fact());
  const bool positive = call.flag("detect_positive", true);
  const bool negative = call.flag("detect_negative", true);
  const auto equals = [](Value y, double number) { return compute(Function::equal, {y, scalar_like(y, number)}); };
  if (positive && negative) return equals(compute(Function::abs, {x}), infinity);
  if (positive || negative) return equals(x, positive ? infinity : -infinity);
  return compute(Function::less, {x, x});
}

Value lower_equal(Arguments& call) {
  return call[0].element() == Element::string ? equal_strings(call[0], call[1]) : plain<Function::equal>(call);
}

Value lower_where(Arguments& call) {
  return call[1].element() == Element::string ? where_strings(call[0], call[1], call[2]) : plain<Function::where>(call);
}

Value lower_xor(Arguments& call) {
  require_in(Domain::bools, call[0].fact());
  return compute(Function::logical_not, {plain<Function::equal>(call)});
}

const Registered<Lowering> lowerings{
    {"Abs", 1, 1, Work::arithmetic, plain<Function::abs>},
    {"Acos", 1, 1, Work::arithmetic, plain<Function::acos>},
    {"Acosh", 1, 1, Work::arithmetic, plain<Function::acosh>},
    {"Add", 2, 2, Work::arithmetic, plain<Function::add>},
    {"And", 2, 2, Work::comparison, plain<Function::logical_and>},
    {"Asin", 1, 1, Work::arithmetic, plain<Function::asin>},
    {"Asinh", 1, 1, Work::arithmetic, plain<Function::asinh>},
    {"Atan", 1, 1, Work::arithmetic, plain<Function::atan>},
    {"Atanh", 1, 1, Work::arithmetic, plain<Function::atanh>},
    {"BitShift", 2, 2, Work::arithmetic, lower_bit_shift},
    {"BitwiseAnd", 2, 2, Work::arithmetic, plain<Function::bit_and>},
    {"BitwiseNot", 1, 1, Work::arithmetic, lower_bitwise_not},
    {"BitwiseOr", 2, 2, Work::arithmetic, plain<Function::bit_or>},
    {"BitwiseXor", 2, 2, Work::arithmetic, plain<Function::bit_xor>},
    {"Ceil", 1, 1, Work::arithmetic, plain<Function::ceil>},
    {"Cos", 1, 1, Work::arithmetic, plain<Function::cos>},
    {"Cosh", 1, 1, Work::arithmetic, plain<Function::cosh>},
    {"Div", 2, 2, Work::arithmetic, plain<Function::div>},
    {"Equal", 2, 2, Work::comparison, lower_equal},
    {"Erf", 1, 1, Work::arithmetic, lower_erf},
    {"Exp", 1, 1, Work::arithmetic, plain<Function::exp>},
    {"Expm1", 1, 1, Work::arithmetic, plain<Function::expm1>},
    {"Floor", 1, 1, Work::arithmetic, plain<Function::floor>},
    {"Greater", 2, 2, Work::comparison, swapped<Function::less>},
    {"GreaterOrEqual", 2, 2, Work::comparison, swapped<Function::less_or_equal>},
    {"IsInf", 1, 1, Work::comparison, lower_is_inf},
    {"IsNaN", 1, 1, Work::comparison, lower_is_nan},
    {"Less", 2, 2, Work::comparison, plain<Function::less>},
    {"LessOrEqual", 2, 2, Work::comparison, plain<Function::less_or_equal>},
    {"Log", 1, 1, Work::arithmetic, plain<Function::log>},
    {"Log1p", 1, 1, Work::arithmetic, plain<Function::log1p>},
    {"Max", 1, Lowering::variadic, Work::arithmetic, folded<Function::max>},
    {"Mean", 1, Lowering::variadic, Work::arithmetic, lower_mean},
    {"Min", 1, Lowering::variadic, Work::arithmetic, folded<Function::min>},
    {"Mod", 2, 2, Work::arithmetic, lower_mod},
    {"Mul", 2, 2, Work::arithmetic, plain<Function::mul>},
    {"Neg", 1, 1, Work::arithmetic, plain<Function::neg>},
    {"Not", 1, 1, Work::comparison, plain<Function::logical_not>},
    {"Or", 2, 2, Work::comparison, plain<Function::logical_or>},
    {"Pow", 2, 2, Work::mixed_arithmetic, lower_pow},
    {"Reciprocal", 1, 1, Work::arithmetic, lower_reciprocal},
    {"Round", 1, 1, Work::arithmetic, plain<Function::round>},
    {"Sign", 1, 1, Work::arithmetic, plain<Function::sign>},
    {"Sin", 1, 1, Work::arithmetic, plain<Function::sin>},
    {"Sinh", 1, 1, Work::arithmetic, plain<Function::sinh>},
    {"Sqrt", 1, 1, Work::arithmetic, plain<Function::sqrt>},
    {"Sub", 2, 2, Work::arithmetic, plain<Function::sub>},
    {"Sum", 1, Lowering::variadic, Work::arithmetic, folded<Function::add>},
    {"Tan", 1, 1, Work::arithmetic, plain<Function::tan>},
    {"Where", 3, 3, Work::movement, lower_where},
    {"Xor", 2, 2, Work::comparison, lower_xor},
};

}  // namespace
}  // namespace sprat
