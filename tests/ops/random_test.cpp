// Random operators, and Dropout.
#include <cmath>

#include "tests/ops/calls.hpp"

namespace sprat::test {
namespace {

constexpr int64_t many = 40000;

double mean_of(const Tensor& x, auto function) {
  double total = 0;
  for (int64_t i = 0; i < x.count(); ++i) total += function(x.get<double>(i));
  return total / static_cast<double>(x.count());
}

double share_below(const Tensor& x, double limit) {
  return mean_of(x, [=](double value) { return value < limit; });
}

}  // namespace

TEST_CASE("RandomUniform and RandomNormal follow their distributions") {
  const Tensor uniform = run("RandomUniform", {}, {{"shape", Ints{many}}, {"low", 2.F}, {"high", 6.F}, {"seed", 1.F}});
  CHECK(share_below(uniform, 2) == 0);
  CHECK(std::abs(share_below(uniform, 3) - 0.25) < 0.01);
  CHECK(share_below(uniform, 6.001) == 1);
  for (const Element element : {Element::f16, Element::f32, Element::f64}) {
    const Tensor normal =
        run("RandomNormalLike", {counting({2, many / 2}, element)}, {{"mean", 5.F}, {"scale", 2.F}, {"seed", 1.F}});
    CHECK(normal.element() == element);
    CHECK(normal.extents() == Extents{2, many / 2});
    CHECK(std::abs(mean_of(normal, [](double x) { return x; }) - 5) < 0.04);
    CHECK(std::abs(share_below(normal, 3) - 0.1587) < 0.01);
    CHECK(std::abs(share_below(normal, 9) - 0.9772) < 0.005);
  }
  CHECK(run("RandomNormal", {}, {{"shape", Ints{}}}).rank() == 0);
  CHECK_THROWS_WITH(run("RandomNormal", {}, {{"shape", Ints{-1}}}), says("negative"));
  CHECK_THROWS_WITH(run("RandomUniformLike", {ints({1})}), says("must be a float"));
}

TEST_CASE("a seed repeats the numbers, and no seed gives fresh ones") {
  const auto draw = [](const Attributes& attributes) { return run("RandomUniformLike", {counting({8})}, attributes); };
  CHECK(draw({{"seed", 1.F}}) == draw({{"seed", 1.F}}));
  CHECK(draw({{"seed", 1.F}}) != draw({{"seed", 1.5F}}));
  CHECK(draw({}) != draw({}));
}

TEST_CASE("Bernoulli and Multinomial draw in proportion") {
  const Tensor flips = run("Bernoulli", {floats(std::vector(many, 0.3F))}, {{"seed", 1.F}, {"dtype", 9}});
  CHECK(flips.element() == Element::boolean);
  CHECK(std::abs(share_below(flips, 1) - 0.7) < 0.01);
  CHECK(run("Bernoulli", {floats({0, 1, 1, 0})}) == floats({0, 1, 1, 0}));

  const Tensor logits = floats({1, 4}, {-inf, 1000, 1000 + std::log(3.F), -inf});
  const Tensor classes = run("Multinomial", {logits}, {{"sample_size", many}, {"seed", 1.F}});
  CHECK(classes.element() == Element::i32);
  CHECK(share_below(classes, 1) == 0);
  CHECK(std::abs(share_below(classes, 2) - 0.25) < 0.01);
  CHECK(share_below(classes, 3) == 1);
  CHECK_THROWS_WITH(run("Multinomial", {floats({1, 2}, {nan, 0})}), says("must be finite"));
  CHECK_THROWS_WITH(run("Multinomial", {floats({1, 0}, {})}), says("must be finite"));
}

TEST_CASE("Dropout passes its input on unless it trains") {
  const Tensor x = floats({1, 2, 3, 4, 5});
  const Tensor yes = Tensor::scalar(Element::boolean, 1);
  const Lowered passed = lowered("Dropout", {x}, {}, newest_opset, 2);
  CHECK(passed.tensor(0) == x);
  CHECK(passed.tensor(1) == Tensor::of({5}, std::vector(5, true)));
  CHECK(run("Dropout", {x, floats({}, {0}), yes}) == x);
  // NumPy's first numbers for this seed are 0.55, 0.72, 0.60, 0.54 and 0.42.
  const Lowered trained = lowered("Dropout", {x, floats({}, {0.6F}), yes}, {{"seed", 0}}, newest_opset, 2);
  check_close(trained.tensor(0), floats({0, 5, 7.5, 0, 0}));
  CHECK(trained.tensor(1) == Tensor::of<bool>({5}, {false, true, true, false, false}));
  CHECK_THROWS_WITH(run("Dropout", {x, floats({}, {1}), yes}), says("less than 1"));
}

}  // namespace sprat::test
