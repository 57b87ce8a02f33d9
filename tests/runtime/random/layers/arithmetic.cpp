// Elementwise arithmetic on floats, integers and bools, and the idioms that are spelled with it.
#include <cmath>

#include "ops/shape_rules.hpp"
#include "tests/runtime/random/generator.hpp"

namespace sprat::test {
namespace {

// A pattern that reads `x` twice may be given another value the second time.
Wire again(Draft& d, Wire x) { return d.mishap() ? d.any_like(x) : x; }

Wire scalar(Draft& d, Wire like, double number) { return d.constant(Tensor::scalar(like.element(), number)); }

Wire scaled(Draft& d, Wire x, double factor) { return d.chance(0.5) ? x * d.nearly(factor) : x / d.nearly(1 / factor); }

Wire power(Draft& d, Wire x, int exponent) {
  if (d.chance(0.5)) return d.call("Pow", {x, d.chance(0.2) ? d.integer(exponent) : d.number(x, exponent)});
  return exponent == 2 ? x * again(d, x) : x * again(d, x) * x;
}

Wire gelu(Draft& d, Wire x) {
  require(x.is_finite(), "for minus infinity the formula gives NaN, and the kernel its limit");
  if (d.chance(0.2)) return d.call("Gelu", {x}, {{"approximate", d.one_of({"none", "tanh"})}});
  const Wire curve = d.chance(0.5)
                         ? d.call("Erf", {scaled(d, x, std::sqrt(0.5))})
                         : d.call("Tanh", {(x + power(d, x, 3) * d.nearly(0.044715)) * d.nearly(0.7978845608)});
  if (d.chance(0.2)) return again(d, x) * (curve * 0.5 + d.nearly(0.5));
  const Wire gate = curve + d.nearly(1);
  return d.chance(0.5) ? again(d, x) * gate * d.nearly(0.5) : again(d, x) * d.nearly(0.5) * gate;
}

Wire swish(Draft& d, Wire x) {
  switch (d.between(0, 3)) {
    case 0:
      return again(d, x) * d.call("Sigmoid", {x});
    case 1:
      return again(d, x) / (d.call("Exp", {d.call("Neg", {x})}) + d.nearly(1));
    case 2:
      return again(d, x) *
             d.call("HardSigmoid", {x}, {{"alpha", d.one_of({0.2F, 1.0F / 6})}, {"beta", d.one_of({0.5F, 0.4F})}});
    default:
      const Wire ramp = d.call("Clip", {x + d.nearly(3), scalar(d, x, 0), scalar(d, x, d.mishap() ? 4 : 6)});
      return scaled(d, d.chance(0.5) ? again(d, x) * ramp : ramp, 1.0 / 6);
  }
}

Wire neutral(Draft& d, Wire x) {
  const double off = d.mishap() ? 0.25 : 0;
  const auto filled = [&](double number) {
    if (d.chance(0.7)) return d.operand_for(x, number, number + off);
    const Tensor value = Tensor::scalar(x.element(), number + off).reshaped({1});
    return d.call("ConstantOfShape", {d.call("Shape", {d.chance(0.5) ? x : d.input_for(x, x.element())})},
                  {{"value", value}});
  };
  switch (d.between(0, 4)) {
    case 0:
      return x + filled(0);
    case 1:
      return d.chance(0.7) ? x - filled(0) : filled(0) - x;
    case 2:
      return d.chance(0.5) ? x * filled(1) : x / filled(1);
    case 3:
      return d.call("Pow", {x, d.number(x, d.one_of({1, 1, 0, 4}))});
    default:
      return d.call("Where", {d.cast(filled(d.between(0, 1)), Element::boolean), x, d.operand_for(x)});
  }
}

Wire combine(Draft& d, Wire x) {
  Wire y = d.chance(0.25) ? d.input_for(x, x.element()) : d.mishap() ? d.any() : d.any_like(x);
  if (d.chance(0.15)) y = d.call("Expand", {y, d.call("Shape", {x})});
  if (d.chance(0.15)) return d.call("Where", {condition(d, x), x, d.chance(0.5) ? y : d.operand_for(x)});
  if (d.chance(0.05)) return d.call(d.one_of({"Sum", "Mean", "Max"}), {x, y, d.operand_for(x)});
  return d.call(d.one_of({"Add", "Add", "Add", "Mul", "Mul", "Sub", "Max", "Min"}),
                d.chance(0.5) ? Wires{x, y} : Wires{y, x});
}

// It may be more than one program can hold.
Wire long_formula(Draft& d, Wire x) {
  Wires terms{x};
  for (int64_t count = d.between(4, 20); count > 0; --count) {
    const Wire other = d.chance(0.5) ? d.operand_for(x) : terms[d.between(0, std::ssize(terms) - 1)];
    terms.push_back(d.call(d.one_of({"Add", "Sub", "Mul", "Max", "Min"}), {terms.back(), other}));
  }
  return terms.back();
}

// Rounding errors before it become whole steps.
Wire stepped(Draft& d, Wire x) {
  const Wire y = d.chance(0.5) ? x / d.one_of({3.0, 7.0, 0.5}) : x;
  return d.call(d.one_of({"Floor", "Ceil", "Round", "Sign"}), {y});
}

Wire normalize(Draft& d, Wire x) {
  const int first = d.chance(0.7) ? x.rank() - 1 : d.axis_of(x);
  const auto mean = [&](Wire of) {
    const Extents axes = d.mishap() ? Extents{d.axis_of(x)} : between(all_axes(x.rank()), std::max(first, 0), x.rank());
    return d.call(d.mishap() ? "ReduceSum" : "ReduceMean", {of, d.list(axes)}, {{"keepdims", d.mishap() ? 0 : 1}});
  };
  const Wire centred = d.chance(0.6) ? x - mean(again(d, x)) : x;
  const Wire guarded = mean(power(d, centred, 2)) + d.one_of({0.01, 0.25});
  const Wire top = d.mishap() ? x : centred;
  const Wire root = d.call("Sqrt", {guarded});
  const Wire y = d.chance(0.5)   ? top / root
                 : d.chance(0.5) ? top * d.call("Reciprocal", {root})
                                 : top * d.call("Pow", {guarded, d.number(x, d.nearly(-0.5))});
  return d.chance(0.6) ? y * d.operand_for(y) + d.operand_for(y) : y;
}

Wire named_normalization(Draft& d, Wire x) {
  const auto parameter = [&](int64_t axis) { return d.numbers(x, {x.size(axis)}); };
  switch (d.between(0, 3)) {
    case 0:
      return d.call("LayerNormalization", {x, parameter(-1), parameter(-1)}, {{"epsilon", 0.01F}});
    case 1:
      require(x.rank() > 2, "no image");
      return d.call("InstanceNormalization", {x, parameter(1), parameter(1)}, {{"epsilon", 0.01F}});
    case 2:
      return d.call("GroupNormalization", {x, parameter(1), parameter(1)},
                    {{"epsilon", 0.01F}, {"num_groups", d.between(1, 2)}});
    default:
      return d.call(d.one_of({"Softmax", "Softmax", "LogSoftmax"}), {x}, {{"axis", d.spelled(x, d.axis_of(x))}});
  }
}

// As in squeeze-excite, the result may scale the input.
Wire reduce(Draft& d, Wire x) {
  Extents axes;
  const bool is_global = x.rank() > 2 && d.chance(0.4);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (is_global ? axis >= 2 : d.chance(0.4)) axes.push_back(d.spelled(x, axis));
  }
  const bool keeps = d.chance(0.7);
  const char* name = d.one_of({"ReduceMean", "ReduceMean", "ReduceSum", "ReduceSum", "ReduceMax", "ReduceMin",
                               "ReduceProd", "ReduceL1", "ReduceL2", "ReduceLogSumExp"});
  // Whether a product of larger numbers overflows on the way depends on their order.
  const Wire terms = name == std::string_view("ReduceProd") ? d.call("Softsign", {x}) : x;
  const Wire y = d.call(name, {terms, d.list(axes)}, {{"keepdims", keeps}, {"noop_with_empty_axes", d.between(0, 1)}});
  return keeps && d.chance(0.5) ? x * d.call("Sigmoid", {y}) : y;
}

// Bytes wrap around.
Wire on_integers(Draft& d, Wire x) {
  require(x.is_finite(), "ONNX leaves the Cast open");
  const Element element = d.one_of({Element::i32, Element::i64, Element::i64, Element::u8, Element::i8, Element::i16});
  Wire y = d.cast(d.cast(x * 4, Element::i32), element);
  const double least = element == Element::u8 ? 0 : -9;
  for (int64_t count = d.between(1, 4); count > 0; --count) {
    if (d.chance(0.3)) {
      y = grow(d, y, 1, d.chance(0.5) ? movement_layers() : indexing_layers());
    } else if (d.chance(0.3)) {
      y = d.call(d.one_of({"Div", "Mod"}),
                 {y, least < 0 && d.chance(0.3) ? d.operand_for(y, -5, -2) : d.operand_for(y, 1, 5)});
    } else {
      const Wire other = d.chance(0.7) ? d.operand_for(y, d.one_of({least, 0.0, 1.0}), d.one_of({1, 9}))
                                       : d.cast(size_formula(d, y), element);
      y = d.call(d.one_of({"Add", "Sub", "Mul", "Max", "Min", "BitwiseAnd", "BitwiseOr", "BitwiseXor"}), {y, other});
    }
  }
  return d.cast(y, x.element()) * 0.25;
}

Wire in_other_floats(Draft& d, Wire x) {
  const Wire other = d.cast(x, d.one_of({Element::f16, Element::f16, Element::f16, Element::bf16, Element::f64}));
  const Wire moved = grow(d, grow(d, other, 1), d.between(0, 2), movement_layers());
  return d.cast(grow(d, moved, d.between(0, 1), arithmetic_layers()), x.element());
}

// What is small enough is folded at load.
Wire on_constants(Draft& d, Wire x) {
  const Wire folded = grow(d, d.numbers(x, x.in_run(0).extents()), d.between(1, 2));
  const std::optional<Wire> sum = d.attempt([&] { return x + folded; });
  if (!sum) d.output(folded);
  return sum.value_or(x);
}

constexpr Layer layers[] = {
    activate, activate, activate,    affine,          affine,       affine,  combine,   combine,
    combine,  gelu,     swish,       neutral,         long_formula, stepped, normalize, named_normalization,
    reduce,   reduce,   on_integers, in_other_floats, on_constants};

}  // namespace

Wire activate(Draft& d, Wire x) {
  if (d.chance(0.4)) return d.call("Relu", {x});
  if (d.chance(0.1)) return d.call("PRelu", {x, d.numbers(x, d.chance(0.5) ? Extents{} : Extents{x.size(-1)})});
  if (d.chance(0.3)) {
    const Wire low = d.mishap() ? Wire() : scalar(d, x, d.one_of({0.0, 0.0, -0.5, 1.0}));
    return d.call("Clip", {x, low, d.mishap() ? Wire() : scalar(d, x, d.one_of({6.0, 0.75}))});
  }
  return d.call(d.one_of({"Tanh", "Sigmoid", "LeakyRelu", "Abs", "Neg", "Softplus", "Elu", "HardSwish", "Mish", "Sin",
                          "Softsign", "Erf"}),
                {x});
}

Wire affine(Draft& d, Wire x) {
  switch (d.between(0, 5)) {
    case 0:
      return x * d.operand_for(x);
    case 1:
      return x + d.operand_for(x);
    case 2:
      return d.chance(0.7) ? x / d.operand_for(x, 0.5, 2) : x / d.one_of({2, -4, 3});
    case 3:
      return d.chance(0.5) ? x - d.operand_for(x) : d.operand_for(x) - x;
    case 4:
      return x * d.operand_for(x) + d.operand_for(x);
    default:
      const Extents channels{x.size(1)};
      return d.call("BatchNormalization", {x, d.numbers(x, channels), d.numbers(x, channels), d.numbers(x, channels),
                                           d.numbers(x, channels, 0.5, 2)});
  }
}

Wire condition(Draft& d, Wire x) {
  switch (d.between(0, 7)) {
    case 0:
      return d.input_for(x, Element::boolean);
    case 1:
      return d.call("Not", {condition(d, x)});
    case 2:
      return d.call(d.one_of({"And", "Or", "Xor"}), {condition(d, x), condition(d, x)});
    case 3:
      return d.call("Less", {d.operand_for(x), d.number(x, d.one_of({0, 0, 2, -2}))});
    default:
      return d.call(d.one_of({"Less", "Greater", "LessOrEqual", "GreaterOrEqual", "Equal"}),
                    {x, d.chance(0.5) ? d.operand_for(x) : d.any_like(x)});
  }
}

Layers arithmetic_layers() { return layers; }

}  // namespace sprat::test
