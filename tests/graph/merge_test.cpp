// Merging the products that share their input.
#include <catch2/catch_test_macros.hpp>

#include "graph/optimize.hpp"
#include "ops/algebra/matmul.hpp"
#include "tests/support/graphs.hpp"

namespace sprat::test {
namespace {

// The middle product has no bias.
Value three_products(Builder& b) {
  const Value x = b.input({Dim::symbol(), 2, 5});
  b.output(b.linear(x, 3) + b.weights({3}));
  b.output(b.linear(x, 7));
  return b.weights({1, 4}) + b.linear(x, 4);
}

TEST_CASE("products of one input merge for a GPU, and only there") {
  CHECK(optimized(three_products, Place::gpu) == "MatMul+Add Slice Slice Slice");
  CHECK(optimized(three_products) == "MatMul+Add MatMul MatMul+Add");
}

TEST_CASE("transposed weights merge with their like") {
  const auto recipe = [](Builder& b) {
    const Value x = b.input({2, 5});
    b.output(emit(MatMul{true}, {x, b.weights({3, 5})}));
    b.output(emit(MatMul{true}, {x, b.weights({6, 5})}));
    return b.linear(x, 4);
  };
  CHECK(optimized(recipe, Place::gpu) == "MatMul Slice Slice MatMul");
}

TEST_CASE("the result of a merged product may be the input of others") {
  const auto recipe = [](Builder& b) {
    const Value x = b.input({2, 5});
    const Value y = b.linear(x, 3);
    b.output(b.linear(x, 4));
    b.output(b.linear(y, 6));
    return b.linear(y, 2);
  };
  CHECK(optimized(recipe, Place::gpu) == "MatMul Slice Slice MatMul Slice Slice");
}

TEST_CASE("a product keeps its epilogue, its varying weights and its tied ones") {
  const auto beside_a_product = [](const std::function<Value(Builder & b, Value x)>& other) {
    const auto recipe = [&](Builder& b) {
      const Value x = b.input({2, 5});
      b.output(b.linear(x, 3));
      return other(b, x);
    };
    return optimized(recipe, Place::gpu);
  };
  CHECK(beside_a_product([](Builder& b, Value x) { return relu(b.linear(x, 4)); }) == "MatMul MatMul+Clamp");
  CHECK(beside_a_product([](Builder& b, Value x) { return b.linear(x, 4) + b.weights({2, 1}); }) ==
        "MatMul MatMul+Add");
  CHECK(beside_a_product([](Builder& b, Value x) { return emit(MatMul{}, {x, b.input({5, 4})}); }) == "MatMul MatMul");
  CHECK(beside_a_product([](Builder& b, Value x) {
          const Value weights = b.weights({5, 5});
          return emit(MatMul{}, {emit(MatMul{}, {x, weights}), weights});
        }) == "MatMul MatMul MatMul");
}

TEST_CASE("a pass that is disabled is skipped") {
  const auto without = [](const Names& disabled) {
    Builder b;
    b.output(three_products(b));
    optimize(b.graph(), Place::gpu, disabled);
    return outline(b.graph());
  };
  CHECK(without({"merging"}) == "MatMul+Add MatMul MatMul+Add");
  CHECK(without({"fusion"}) == "MatMul Add Slice Slice Slice");
}

}  // namespace
}  // namespace sprat::test
