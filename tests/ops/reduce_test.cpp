// Reductions.
#include "ops/reduce.hpp"
#include "tests/ops/calls.hpp"

namespace sprat::test {

TEST_CASE("reductions take their axes from an attribute or an input") {
  const Tensor x = counting({2, 3});
  CHECK(run("ReduceSum", {x, ints({-1})}) == floats({2, 1}, {3, 12}));
  CHECK(run("ReduceMean", {x}, {{"axes", Ints{0}}, {"keepdims", 0}}, 13) == floats({1.5, 2.5, 3.5}));
  CHECK(run("ReduceMax", {x}) == floats({1, 1}, {5}));
  CHECK(run("ReduceMin", {x}, {{"noop_with_empty_axes", 1}}) == x);
  CHECK(run("ReduceL2", {ints({3, -4})}) == ints({5}));
  CHECK(run("ReduceSumSquare", {floats({3, -4})}) == floats({25}));
  CHECK(run("GlobalAveragePool", {counting({1, 2, 3})}) == floats({1, 2, 1}, {1, 4}));
  CHECK_THROWS_WITH(run("ReduceSum", {x, ints({1, -1})}), says("named twice"));
}

TEST_CASE("reducing nothing gives the identity") {
  CHECK(run("ReduceSum", {counting({0})}) == floats({0}));
  CHECK(run("ReduceMax", {counting({0})}) == floats({-inf}));
  CHECK(run("ReduceMin", {counting({0}, Element::u8)}) == Tensor::of<uint8_t>({1}, {255}));
  CHECK(run("ReduceMax", {counting({0}, Element::boolean)}) == Tensor::of<bool>({1}, {false}));
}

TEST_CASE("the rank is unknown only if the number of dropped axes is") {
  const Fact x = variable({2, 3}, Element::f16);
  const Attributes drop{{"keepdims", 0}};
  CHECK(lowered("ReduceSum", {x, variable({1}, Element::i64)}, drop).shape().rank() == 1);
  CHECK_FALSE(lowered("ReduceSum", {x, variable({Dim::symbol()}, Element::i64)}, drop).outputs[0]);
}

}  // namespace sprat::test
