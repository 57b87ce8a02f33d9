// FakeQuant.
#include <cmath>

#include "tests/ops/calls.hpp"

namespace sprat::test {
namespace {

const std::string fake_quant = "ai.sprat.FakeQuant";
const Attributes small_range{{"qmin", -2}, {"qmax", 2}};

TEST_CASE("FakeQuant rounds halves away from zero, clamps, and keeps NaN") {
  const Tensor x = floats({0.5, -0.5, 1.5, 7, -inf, nan, std::nextafter(0.5F, 0.0F)});
  check_close(run(fake_quant, {x, floats({1})}, small_range), floats({1, -1, 2, 2, -2, nan, 0}), 0);
  CHECK(run(fake_quant, {floats({2.5, 1e10}), floats({1})}) == floats({3, 0x1p31}));
}

TEST_CASE("FakeQuant broadcasts its scale, and a zero point that need not be whole") {
  CHECK(run(fake_quant, {floats({2, 2}, {1, 9, 1, -9}), floats({2, 1}, {2, 0.5}), floats({0.25})}, small_range) ==
        floats({2, 2}, {2, 3.5, 0.875, -1.125}));
}

TEST_CASE("FakeQuant divides in the precision of its input") {
  // Of these float32 numbers the true quotient is just below 2.5, and rounds to it.
  const auto level = [](Element element) {
    return run(fake_quant, {Tensor::scalar(element, 0.25), Tensor::scalar(element, 0.1F)}).get<double>(0) / 0.1F;
  };
  CHECK(std::round(level(Element::f32)) == 3);
  CHECK(std::round(level(Element::f64)) == 2);
}

TEST_CASE("FakeQuant refuses what is invalid") {
  const Tensor one = floats({1});
  CHECK_THROWS_WITH(run(fake_quant, {one, one}, {{"qmin", 1}, {"qmax", 0}}), says("qmin"));
  CHECK_THROWS_WITH(run(fake_quant, {one, floats({1, 2})}), says("the scale"));
  CHECK_THROWS_WITH(run(fake_quant, {one, one, floats({1, 2})}), says("the zero point"));
  CHECK_THROWS_WITH(run(fake_quant, {ints({1}), ints({1})}), says("float"));
  CHECK_THROWS_WITH(run(fake_quant, {one, Tensor::scalar(Element::f64, 1)}), says("one type"));
}

}  // namespace
}  // namespace sprat::test
