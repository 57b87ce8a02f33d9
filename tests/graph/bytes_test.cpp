// Quantized graphs as regions of bytes. The harness checks that the outputs stay equal: scales are powers of two, so
// that nothing is rounded on the way to a Quantize, and ties are many.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "graph/optimize.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/windows/pool.hpp"
#include "tests/support/graphs.hpp"

namespace sprat::test {
namespace {

Value rounded(Builder& b, Value x, double scale = 0.25, Element element = Element::i8) {
  return dequantize(quantize({element}, x, b.number(scale), b.number(5)), b.number(scale), b.number(5));
}

Value bytes(Builder& b, const Extents& extents, Element element = Element::i8) {
  return b.graph().constant(Random(4).tensor(extents, element == Element::i8 ? -20 : 0, 20, element));
}

// With a scale for each position along `axis`.
Value weights(Builder& b, const Extents& extents, int axis = 0) {
  std::vector<float> scales(extents[axis]);
  for (size_t i = 0; i < scales.size(); ++i) scales[i] = i % 2 == 0 ? 0.0625 : 0.125;
  const Value scale = b.graph().constant(Tensor::of({extents[axis]}, scales));
  return dequantize(bytes(b, extents), along_axis(scale, axis, extents.rank()), {});
}

Value conv(Builder& b, Value x, int64_t size = 1) {
  const Value sums = emit(Conv{square_window(size)}, {x, weights(b, {8, x.shape()[1].value(), size, size})});
  return sums + cast(bytes(b, {8, 1, 1}), Element::f32) * 0.125;
}

Value image(Builder& b, Element element = Element::i8) { return rounded(b, b.input({1, 8, 6, 6}), 0.25, element); }

TEST_CASE("layers between Quantizes stay in bytes, signed or not") {
  const Element element = GENERATE(Element::i8, Element::u8);
  CHECK(optimized([&](Builder& b) {
          const Value hidden = rounded(b, relu(conv(b, image(b, element), 3)), 0.5, element);
          return rounded(b, conv(b, hidden), 1, element);
        }) == "Quantize ByteProduct ByteProduct Dequantize");
}

TEST_CASE("a product takes in a residual, with or without a rounding before it") {
  const bool rounds_first = GENERATE(false, true);
  CHECK(optimized([&](Builder& b) {
          const Value x = image(b);
          return rounded(b, relu(x + (rounds_first ? rounded(b, conv(b, x), 0.125) : conv(b, x))), 0.5);
        }) == "Quantize ByteProduct Dequantize");
}

TEST_CASE("a product whose floats are also read keeps them") {
  CHECK(optimized([](Builder& b) {
          const Value y = b.output(conv(b, image(b)));
          return quantize({}, y, b.number(0.5), {});
        }) == "Quantize ByteProduct+Mul+Add Quantize");
}

TEST_CASE("pools, views and Concats move bytes") {
  CHECK(optimized([](Builder& b) {
          const Value x = image(b);
          const Value joined = rounded(b, emit(Concat{1}, {x, conv(b, x)}));
          const Value pooled = rounded(b, emit(Pool{Pool::Kind::max, square_window(2)}, {joined}));
          return emit(MatMul{}, {reshape(pooled, {1, 400}), weights(b, {400, 3}, 1)});
        }) == "Quantize ByteProduct Concat MaxPool Reshape ByteProduct+Mul");
}

TEST_CASE("a function of one tensor of bytes is a table") {
  CHECK(optimized([](Builder& b) {
          const Value x = image(b);
          return conv(b, rounded(b, x * rounded(b, apply(Function::sigmoid, x), 1.0 / 128), 0.125));
        }) == "Quantize Recode ByteProduct+Mul+Add");
}

TEST_CASE("a function of two tensors of bytes is no table") {
  const std::string outline = optimized([](Builder& b) { return conv(b, rounded(b, image(b) * image(b))); });
  CHECK(outline.find("Recode") == outline.npos);
}

TEST_CASE("transposed weights stay in bytes") {
  CHECK(optimized([](Builder& b) {
          return emit(MatMul{}, {rounded(b, b.input({2, 9})), transpose(weights(b, {5, 9}), {1, 0})});
        }) == "Quantize ByteProduct+Mul");
}

TEST_CASE("weights with scales along the depth are dequantized") {
  CHECK(optimized([](Builder& b) {
          return emit(MatMul{}, {rounded(b, b.input({2, 5})), weights(b, {5, 5}, 0)});
        }).find("ByteProduct") == std::string::npos);
}

TEST_CASE("a dynamically quantized product multiplies bytes") {
  CHECK(optimized([](Builder& b) {
          const Values x = quantize_dynamically(b.input({3, 9}));
          const Value sums =
              b.call("MatMulInteger", {x[0], bytes(b, {9, 4}, Element::u8), x[2], bytes(b, {4}, Element::u8)});
          return cast(sums, Element::f32) * x[1];
        }).ends_with("ByteProduct+Mul"));
}

TEST_CASE("a graph that was optimized for the CPU has no bytes to multiply on a GPU") {
  const auto recipe = [](Builder& b) {
    Builder inner;
    const Value x = image(inner);
    const Value y = rounded(inner, x + rounded(inner, conv(inner, x), 0.125), 0.5);
    const Value pooled = rounded(inner, emit(Pool{Pool::Kind::max, square_window(2)}, {y}), 0.5);
    inner.output(relu(conv(inner, rounded(inner, apply(Function::tanh, pooled), 1.0 / 64))));
    optimize(inner.graph());
    REQUIRE(outline(inner.graph()) == "Quantize ByteProduct MaxPool Recode ByteProduct+Mul+Add+Clamp");
    return b.graph().replay(inner.graph(), {b.input({1, 8, 6, 6})}).front();
  };
  const std::string on_gpu = optimized(recipe, Place::gpu);
  for (const char* name : {"ByteProduct", "IntegerSums", "Recode", "Quantize"}) CHECK(on_gpu.find(name) == on_gpu.npos);
}

}  // namespace
}  // namespace sprat::test
