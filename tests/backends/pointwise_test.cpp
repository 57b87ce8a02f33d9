#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "ops/pointwise/fused.hpp"
#include "tests/backends/harness.hpp"
#include "tests/support/subject.hpp"

namespace sprat::test {
namespace {

// Both signs of every magnitude from the subnormals up, densely around 1, and the special values.
Tensor wide_range() {
  std::vector<float> values{0, NAN, INFINITY};
  for (int step = -440; step < 380; step += std::abs(step) < 60 ? 1 : 10) {
    for (const double between : {1.0, 1.08, 1.17}) {
      values.push_back(static_cast<float>(between * std::pow(10, step / 10.0)));
    }
  }
  for (size_t i = 0, count = values.size(); i < count; ++i) values.push_back(-values[i]);
  return Tensor::of({std::ssize(values)}, values);
}

TEST_CASE("each function of one float matches the reference over the whole range") {
  for (int index = 0; index < static_cast<int>(Function::add); ++index) {
    const Pointwise op{static_cast<Function>(index), 0.25, 0.75};
    INFO(op.name());
    const Tensor values = wide_range();
    const bool is_gated =
        op.function == Function::gelu || op.function == Function::gelu_tanh || op.function == Function::silu;
    // There the formula is infinity times 0, and either its NaN or its limit will do.
    if (is_gated) values.set(values.count() / 2 + 2, -1.0F);
    check_kernel({.kernel = "pointwise",
                  .tolerance = 6e-7,
                  .input = [&](const Fact& fact) { return values.reshaped(fact.shape.extents()); }},
                 [&](Builder& b) { return emit(op, {b.input({values.count()})}); });
  }
}

TEST_CASE("functions that pass through zero keep their relative accuracy there") {
  const auto tiny = [](const Fact& fact) { return Random(1).tensor(fact.shape.extents(), 1e-8, 1e-3); };
  for (const Function function : {Function::tanh, Function::erf, Function::gelu, Function::gelu_tanh, Function::silu,
                                  Function::sin, Function::tan, Function::asin, Function::atan, Function::sinh,
                                  Function::asinh, Function::atanh, Function::expm1, Function::log1p}) {
    check_kernel({.kernel = "pointwise", .tolerance = 5e-7, .input = tiny}, [&](Builder& b) {
      const Value x = b.input({100});
      return apply(function, x) / x;
    });
  }
}

TEST_CASE("each function of two floats matches the reference on special values") {
  const std::vector<float> values{0, 1, -2, 0.5, 3, NAN, INFINITY, -INFINITY, 1e-40F};
  const auto input = [&](const Fact& fact) { return Tensor::of(fact.shape.extents(), values); };
  for (int index = static_cast<int>(Function::add); Program::admits(static_cast<Function>(index)); ++index) {
    check_kernel({.kernel = "pointwise", .tolerance = 2e-7, .input = input}, [&](Builder& b) {
      return emit(Pointwise{static_cast<Function>(index)}, {b.input({9, 1}), b.input({9})});
    });
  }
}

TEST_CASE("chains with broadcast and scattered operands match the reference") {
  for_seeds(60, [](Random& random) {
    check_kernel({.kernel = "pointwise"}, [&](Builder& b) {
      Extents extents(random.between(0, 4));
      for (int64_t& size : extents) size = random.between(1, extents.rank() < 3 ? 200 : 15);
      Values values{scattered_input(b, random, extents)};
      for (int64_t steps = random.between(1, 30); steps > 0; --steps) {
        Extents some(extents.begin() + random.between(0, extents.rank()), extents.end());
        for (int64_t& size : some) size = random.chance(0.7) ? size : 1;
        const Value other =
            random.chance(0.3) ? scattered_input(b, random, some) : values[random.between(0, std::ssize(values) - 1)];
        const Function function = random.one_of({Function::add, Function::sub, Function::mul, Function::max});
        values.push_back(emit(Pointwise{function}, {apply(Function::tanh, values.back()), other}));
      }
      return values.back();
    });
  });
}

TEST_CASE("comparisons, logic and Where match the reference") {
  for_seeds(30, [](Random& random) {
    const auto few_values = [&](const Fact& fact) { return random.tensor(fact.shape.extents(), -3, 3, fact.element); };
    check_kernel({.kernel = "logic", .tolerance = 0, .input = few_values}, [&](Builder& b) {
      const Extents extents{random.between(1, 4), random.between(1, 90), random.between(1, 90)};
      const auto operand = [&](Element element) {
        Extents some = extents;
        for (int64_t& size : some) size = random.chance(0.7) ? size : 1;
        return scattered_input(b, random, some, element);
      };
      const Element compared = random.one_of({Element::f32, Element::i32, Element::i64});
      const Element chosen = random.one_of({Element::i8, Element::f16, Element::f32, Element::i64});
      const Pointwise comparison{random.one_of({Function::equal, Function::less, Function::less_or_equal})};
      const Pointwise connective{random.one_of({Function::logical_and, Function::logical_or})};
      const Value condition = emit(connective, {emit(comparison, {operand(compared), operand(compared)}),
                                                apply(Function::logical_not, operand(Element::boolean))});
      return emit(Pointwise{Function::where}, {condition, operand(chosen), operand(chosen)});
    });
  });
}

TEST_CASE("casts from and to f32 match the reference") {
  for (const Element other : {Element::f16, Element::f64, Element::i64, Element::u8, Element::boolean}) {
    const Tensor values = wide_range();
    check_kernel({.kernel = "cast",
                  .tolerance = 0,
                  .input = [&](const Fact& fact) { return values.reshaped(fact.shape.extents()); }},
                 [&](Builder& b) { return cast(b.output(cast(b.input({values.count()}), other)), Element::f32); });
  }
}

TEST_CASE("casts among the usual types match the reference, in range and beyond it") {
  using enum Element;
  const Tensor in_range = Random(1).tensor({300}, 0, 250);
  for (const Tensor& values : {in_range, wide_range()}) {
    for (const Element from : {f32, f64, i32, i64, u8, boolean}) {
      Tensor input = evaluate(Cast{from}, std::array{values});
      check_cpu_kernel({.kernel = "cast", .tolerance = 0, .input = [&](const Fact&) { return input; }},
                       [&](Builder& b) {
                         const Value x = b.input({input.count()}, from);
                         for (const Element to : {f32, f64, i32, i64, u8, boolean}) {
                           if (to != from) b.output(cast(x, to));
                         }
                         return x;
                       });
    }
  }
}

TEST_CASE("powers of positive floats match the reference") {
  const auto input = [](const Fact& fact) { return Random(1).tensor(fact.shape.extents(), 0.01, 20); };
  check_kernel({.kernel = "pointwise",
                .tolerance = 2e-7,
                .input = input,
                .gpu = {.precisions = {Element::f32}, .tolerance = 1e-6}},
               [](Builder& b) { return compute(Function::pow, {b.input({50, 1}), b.input({64})}); });
}

TEST_CASE("arithmetic on integers and doubles, and casts among them, match the reference") {
  using enum Function;
  for_seeds(60, [](Random& random) {
    const auto input = [&](const Fact& fact) { return random.tensor(fact.shape.extents(), -90, 90, fact.element); };
    check_kernel({.kernel = "logic", .tolerance = 0, .input = input, .gpu = {.may_use_cpu = true}}, [&](Builder& b) {
      const Element element =
          random.one_of({Element::i32, Element::i64, Element::i8, Element::u8, Element::u32, Element::f64});
      const Extents extents{random.between(1, 3), random.between(1, 9), random.between(2, 1500)};
      const Value x = scattered_input(b, random, extents, element);
      const Value y = scattered_input(b, random, {extents[1], random.one_of<int64_t>({1, extents[2]})}, element);
      if (is_integer(element)) {
        b.output(compute(random.one_of({bit_and, bit_or, bit_xor, shift_left, shift_right}), {x, y}));
      } else {
        b.output(apply(random.one_of({sqrt, floor, ceil}), x));
        b.output(emit(Pointwise{clamp, -5, 20}, {x}));
      }
      b.output(apply(random.one_of({abs, neg}),
                     compute(pow, {cast(cast(x, Element::i32), element), scalar_like(x, 2)}) - x));
      const Value divisor = compute(where, {compute(equal, {y, scalar_like(y, 0)}), scalar_like(y, 7), y});
      b.output(compute(random.one_of({div, mod, fmod}), {x, divisor}));
      return cast(compute(random.one_of({add, sub, mul, max, min}), {x, y}),
                  random.one_of({Element::boolean, Element::i8, Element::i32, Element::i64, Element::f64}));
    });
  });
}

TEST_CASE("a kernel reports a division of integers by zero, and wraps the one that overflows") {
  const Subject subject([](Builder& b) {
    const Value x = b.input({2}, Element::i64);
    return x / b.input({2}, Element::i64);
  });
  CHECK_THROWS_WITH(subject.run({Tensor::list({4, 5}), Tensor::list({2, 0})}),
                    Catch::Matchers::ContainsSubstring("divided by zero"));
  CHECK(subject.run({Tensor::list({INT64_MIN, -5}), Tensor::list({-1, 2})}).front() == Tensor::list({INT64_MIN, -2}));

  const Subject narrow([](Builder& b) {
    const Value x = b.input({3}, Element::i32);
    return x / b.input({3}, Element::i32);
  });
  const auto three = [](const std::vector<int32_t>& values) { return Tensor::of({3}, values); };
  CHECK(narrow.run({three({INT32_MIN, INT32_MAX - 1, -5}), three({-1, INT32_MAX, 2})})[0] == three({INT32_MIN, 0, -2}));
}

}  // namespace
}  // namespace sprat::test
