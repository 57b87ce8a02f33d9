// Quantize and Dequantize as arithmetic. The harness checks that the outputs stay equal.
#include <catch2/catch_test_macros.hpp>

#include "ops/quantized/quantize.hpp"
#include "ops/windows/pool.hpp"
#include "tests/support/graphs.hpp"

namespace sprat::test {
namespace {

Value stored(Builder& b, Value x, double scale, Element element = Element::u8) {
  return quantize({element}, x, b.number(scale), b.number(5));
}

TEST_CASE("a Quantize and a Dequantize store no integers between them") {
  for (const Element element : {Element::u8, Element::i8, Element::i4}) {
    CHECK(optimized([&](Builder& b) {
            return dequantize(stored(b, b.input({100}), 0.003, element), b.number(0.3), b.number(5));
          }) == "Div+Round+Clamp+Mul");
  }
}

TEST_CASE("a Relu stays before a Quantize whose range goes below zero") {
  CHECK(optimized([](Builder& b) { return stored(b, relu(b.input({100})), 0.1, Element::i4); }) ==
        "Clamp+Div+Round+Add+Clamp Cast");
}

TEST_CASE("a pool sees floats, whose order a negative scale reverses") {
  CHECK(optimized([](Builder& b) {
          const Value x = dequantize(stored(b, b.input({1, 2, 4, 4}), 0.1), b.number(-3), {});
          return emit(Pool{Pool::Kind::max, square_window(2)}, {x});
        }).ends_with("Mul MaxPool"));
}

TEST_CASE("one scale takes zero points of a free size, if a run gives one") {
  Builder b;
  const Value zero = b.input({Dim::symbol()}, Element::u8);
  const Value codes = b.graph().constant(Tensor::of<uint8_t>({1, 2}, {3, 5}));
  b.output(b.call("DequantizeLinear", {codes, b.graph().constant(Tensor::of<float>({1}, {2})), zero}));
  CHECK(run(b.graph(), std::array{Tensor::of<uint8_t>({1}, {1})})[0] == Tensor::of<float>({1, 2}, {4, 8}));
  CHECK_THROWS(run(b.graph(), std::array{Tensor::of<uint8_t>({2}, {1, 1})}));
}

TEST_CASE("blocks and small floats are spelled out too") {
  const std::string outline = optimized([](Builder& b) {
    const ScaleBlocks blocks{1, 2};
    const Value scales = b.weights({2, 3});
    return dequantize(quantize({Element::f8e4m3fn, blocks}, b.input({2, 5}), scales, {}), scales, {}, blocks);
  });
  CHECK(outline == "Div Cast Cast Mul");
}

}  // namespace
}  // namespace sprat::test
