// Pointwise operators and casts.
#include "ops/pointwise/pointwise.hpp"
#include "tests/ops/calls.hpp"

namespace sprat::test {

TEST_CASE("functions of one float give the right values") {
  const std::pair<const char*, std::vector<float>> answers[] = {
      {"Abs", {1.5, 0.5}},
      {"Neg", {1.5, -0.5}},
      {"Floor", {-2, 0}},
      {"Ceil", {-1, 1}},
      {"Relu", {0, 0.5}},
      {"Sqrt", {nan, 0.70710678}},
      {"Exp", {0.22313016, 1.64872127}},
      {"Log", {nan, -0.69314718}},
      {"Erf", {-0.96610515, 0.52049988}},
      {"Tanh", {-0.90514825, 0.46211716}},
      {"Sigmoid", {0.18242552, 0.62245933}},
      {"Softplus", {0.20141328, 0.97407698}},
      {"Swish", {-0.27363829, 0.31122967}},
      {"Gelu", {-0.10021080, 0.34573123}},
      {"Mish", {-0.29809974, 0.37524521}},
      {"LeakyRelu", {-0.015, 0.5}},
      {"HardSigmoid", {0.2, 0.6}},
      {"HardSwish", {-0.375, 0.29166667}},
      {"Reciprocal", {-0.66666667, 2}},
  };
  for (const auto& [name, answer] : answers) {
    INFO(name);
    check_close(run(name, {floats({-1.5, 0.5})}), floats(answer));
  }
  check_close(run("Gelu", {floats({-1.5, 0.5})}, {{"approximate", "tanh"}}), floats({-0.10042842, 0.34571401}));
  check_close(run("Softplus", {floats({-1000, 1000})}), floats({0, 1000}));
}

TEST_CASE("both inputs broadcast, across blocks") {
  const Tensor sum = run("Add", {counting({7, 1, 11}), counting({13, 1})});
  Tensor expected(Element::f32, {7, 13, 11});
  for (int64_t i = 0; i < expected.count(); ++i) expected.set(i, i / 143 * 11 + i % 11 + i / 11 % 13);
  CHECK(sum == expected);
  CHECK(run("Mul", {counting({0, 3}), counting({3})}).extents() == Extents{0, 3});
  CHECK_THROWS_WITH(run("Add", {counting({2}), counting({3})}), says("broadcast"));
  CHECK_THROWS_WITH(run("Add", {floats({1}), ints({1})}), says("float32 and int64"));
}

TEST_CASE("inputs need not be aligned") {
  const std::shared_ptr<std::byte> memory = allocate(17);
  const double values[] = {1.5, -2};
  std::memcpy(memory.get() + 1, values, sizeof values);
  const Tensor x = Tensor::mapped(Element::f64, {2}, {memory, memory.get() + 1});
  CHECK(run("Neg", {x}) == Tensor::of<double>({2}, {-1.5, 2}));
}

TEST_CASE("integer arithmetic is exact, wraps and never traps") {
  constexpr int64_t least = std::numeric_limits<int64_t>::min();
  constexpr int64_t most = std::numeric_limits<int64_t>::max();
  CHECK(run("Div", {ints({-7, most, least}), ints({2, 1, -1})}) == ints({-3, most, least}));
  CHECK(run("Add", {ints({most}), ints({1})}) == ints({least}));
  CHECK(run("Pow", {ints({3, 2, -1}), ints({39, -1, -3})}) == ints({4052555153018976267, 0, -1}));
  CHECK(run("Pow", {ints({9}), floats({0.5})}) == ints({3}));
  CHECK(run("Relu", {ints({-1, most})}) == ints({0, most}));
  const Tensor huge = Tensor::of<uint64_t>({1}, {~uint64_t{0}});
  CHECK(run("Max", {huge, Tensor::of<uint64_t>({1}, {1})}) == huge);
  CHECK_THROWS_WITH(run("Div", {ints({1}), ints({0})}), says("divided by zero"));
}

TEST_CASE("Clip, Max and Min keep NaN, and crossed bounds give the upper") {
  const Tensor x = floats({-inf, 1, nan});
  check_close(run("Clip", {x, {}, floats({}, {0})}), floats({-inf, 0, nan}));
  check_close(run("Clip", {x, floats({}, {3}), floats({}, {2})}), floats({2, 2, nan}));
  check_close(run("Clip", {x}, {{"min", 0.F}}, 10), floats({0, 1, nan}));
  check_close(run("Max", {x, floats({nan, 0, 0})}), floats({nan, 1, nan}));
  check_close(run("Min", {x, floats({nan, 0, 0})}), floats({nan, 0, nan}));
  CHECK(lowered("Clip", {variable({2}), floats({}, {0}), floats({}, {6})}).operators == "Clamp");
  CHECK(lowered("Clip", {variable({2}), variable({}), floats({}, {6})}).operators == "Max Min");
}

TEST_CASE("formulas over several inputs") {
  CHECK(run("Mean", {floats({1}), floats({2}), floats({6})}) == floats({3}));
  CHECK(run("PRelu", {floats({-2, 2}), floats({0.25})}) == floats({-0.5, 2}));
}

TEST_CASE("comparisons, logic and Where") {
  const auto bools = [](const std::vector<bool>& values) { return Tensor::of({3}, values); };
  const Tensor above = run("Greater", {floats({1, 2, nan}), floats({1})});
  const Tensor from = run("GreaterOrEqual", {floats({1, 2, nan}), floats({1})});
  CHECK(above == bools({false, true, false}));
  CHECK(from == bools({true, true, false}));
  CHECK(run("And", {above, from}) == above);
  CHECK(run("Or", {above, from}) == from);
  CHECK(run("Xor", {above, from}) == bools({true, false, false}));
  CHECK(run("Where", {above, ints({7}), ints({1, 2, 3})}) == ints({1, 7, 3}));
  CHECK_THROWS_WITH(run("Not", {ints({1})}), says("must be bool"));
}

TEST_CASE("Cast truncates floats and wraps integers") {
  const auto to = [](Element element) { return Attributes{{"to", static_cast<int64_t>(element)}}; };
  CHECK(run("Cast", {floats({-1.9, 2.9})}, to(Element::i64)) == ints({-1, 2}));
  CHECK(run("Cast", {ints({200})}, to(Element::i8)) == Tensor::of<int8_t>({1}, {-56}));
  CHECK(run("Cast", {floats({0.5, 0})}, to(Element::boolean)) == Tensor::of<bool>({2}, {true, false}));
  CHECK(run("CastLike", {run("Cast", {floats({2049, 1e6})}, to(Element::f16)), floats({0})}) == floats({2048, inf}));
}

TEST_CASE("circular and hyperbolic functions, rounding and signs") {
  const std::pair<std::string, float> at_a_half[] = {
      {"Sin", 0.4794255F},   {"Cos", 0.8775826F},   {"Tan", 0.5463025F},   {"Asin", 0.5235988F},
      {"Acos", 1.0471976F},  {"Atan", 0.4636476F},  {"Sinh", 0.5210953F},  {"Cosh", 1.1276260F},
      {"Asinh", 0.4812118F}, {"Atanh", 0.5493061F}, {"Expm1", 0.6487213F}, {"Log1p", 0.4054651F}};
  for (const auto& [name, value] : at_a_half) check_close(run(name, {floats({0.5})}), floats({value}), 2e-7);
  check_close(run("Acosh", {floats({2, 0.5})}), floats({1.3169579F, nan}));
  check_close(run("Round", {floats({0.5, 1.5, -2.5, 2.6F})}), floats({0, 2, -2, 3}), 0);
  check_close(run("Sign", {floats({-3, 0, inf, nan})}), floats({-1, 0, 1, nan}), 0);
  CHECK(run("Sign", {ints({-3, 0, 9})}) == ints({-1, 0, 1}));
}

TEST_CASE("Mod takes the sign of the divisor, or of the dividend") {
  const Tensor a = ints({7, -7, 7, INT64_MIN});
  const Tensor b = ints({3, 3, -3, -1});
  CHECK(run("Mod", {a, b}) == ints({1, 2, -2, 0}));
  CHECK(run("Mod", {a, b}, {{"fmod", 1}}) == ints({1, -1, 1, 0}));
  CHECK(run("Mod", {floats({-4, 4, 1, 1}), floats({2, -2, inf, -inf})}) == floats({0, -0.F, 1, -inf}));
  CHECK_THROWS_WITH(run("Mod", {a, ints({0})}), says("divided by zero"));
}

TEST_CASE("bits are shifted out, never around") {
  const auto bytes = [](const std::vector<int8_t>& values) { return Tensor::of({std::ssize(values)}, values); };
  const Tensor counts = bytes({1, 7, 8, -1});
  CHECK(run("BitShift", {bytes({3}), counts}, {{"direction", "LEFT"}}) == bytes({6, -128, 0, 0}));
  CHECK(run("BitShift", {bytes({-100}), counts}, {{"direction", "RIGHT"}}) == bytes({-50, -1, -1, -1}));
  CHECK(run("BitwiseAnd", {bytes({6}), bytes({3})}) == bytes({2}));
  CHECK(run("BitwiseOr", {bytes({6}), bytes({3})}) == bytes({7}));
  CHECK(run("BitwiseXor", {bytes({6}), bytes({3})}) == bytes({5}));
  CHECK(run("BitwiseNot", {Tensor::of<uint64_t>({1}, {1})}) == Tensor::of<uint64_t>({1}, {UINT64_MAX - 1}));
  CHECK_THROWS_WITH(run("BitShift", {counts, counts}), says("direction"));
  CHECK_THROWS_WITH(run("BitwiseNot", {floats({1})}), says("must be an integer"));
}

TEST_CASE("IsInf detects the signs that it is asked for") {
  for (const int positive : {0, 1}) {
    for (const int negative : {0, 1}) {
      CHECK(
          run("IsInf", {floats({inf, -inf, nan, 1})}, {{"detect_positive", positive}, {"detect_negative", negative}}) ==
          Tensor::of<bool>({4}, {positive == 1, negative == 1, false, false}));
    }
  }
}

TEST_CASE("exponential, thresholded and gated activations") {
  const Tensor x = floats({-1, 0.25, 200});
  check_close(run("Elu", {x}, {{"alpha", 2.F}}), floats({-1.2642411F, 0.25, 200}));
  check_close(run("Celu", {x}, {{"alpha", 2.F}}), floats({-0.7869387F, 0.25, 200}));
  check_close(run("Selu", {x}), floats({-1.1113307F, 0.2626753F, 210.1402F}));
  CHECK(run("Elu", {floats({-1e-20F})}) == floats({-1e-20F}));
  check_close(run("Softsign", {x}), floats({-0.5, 0.2F, 200.F / 201}));
  check_close(run("ThresholdedRelu", {x}), floats({0, 0, 200}));
  check_close(run("Shrink", {x}, {{"bias", 0.25F}}), floats({-0.75, 0, 199.75}));
  check_close(run("SwiGLU", {x, floats({2, 0, 3})}), floats({-0.5378828F, 0, 600}));
  check_close(run("GeGLU", {x, floats({2, 0, 3})}), floats({-0.3173105F, 0, 600}));
  CHECK_THROWS_WITH(run("GeGLU", {x, floats({2})}), says("must be equal"));
}

}  // namespace sprat::test
