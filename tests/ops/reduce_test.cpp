// Reductions.
#include "ops/reductions/reduce.hpp"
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

TEST_CASE("products, L1 norms and logarithms of sums") {
  CHECK(run("ReduceProd", {ints({2, -3, 4})}) == ints({-24}));
  CHECK(run("ReduceProd", {counting({0})}) == floats({1}));
  CHECK(run("ReduceL1", {ints({2, -3, 4})}) == ints({9}));
  check_close(run("ReduceLogSum", {floats({1, 3})}), floats({1.3862944F}));
  const Tensor extremes = floats({5, 2}, {1000, 1000, -1000, -inf, -inf, -inf, inf, 0, nan, inf});
  check_close(run("ReduceLogSumExp", {extremes, ints({1})}, {{"keepdims", 0}}),
              floats({1000.6931F, -1000, -inf, inf, nan}), 2e-7);
  CHECK(run("ReduceLogSumExp", {counting({0})}) == floats({-inf}));
}

TEST_CASE("ArgMax and ArgMin take the first or last extreme, and NaN before all") {
  const Tensor x = floats({2, 4}, {3, 1, 3, 1, 0, nan, inf, nan});
  const Attributes first{{"axis", 1}, {"keepdims", 0}};
  const Attributes last{{"axis", -1}, {"keepdims", 0}, {"select_last_index", 1}};
  CHECK(run("ArgMax", {x}, first) == ints({0, 1}));
  CHECK(run("ArgMax", {x}, last) == ints({2, 3}));
  CHECK(run("ArgMin", {x}, first) == ints({1, 1}));
  CHECK(run("ArgMin", {x}) == ints({1, 1, 0, 1}).reshaped({1, 4}));
  CHECK(run("ArgMax", {ints({INT64_MAX - 1, INT64_MAX})}) == ints({1}));
  CHECK_THROWS_WITH(run("ArgMax", {counting({0, 2})}), says("is empty"));
}

TEST_CASE("cumulative sums and products") {
  const Tensor x = floats({2, 2}, {1, 2, 3, 4});
  CHECK(run("CumSum", {x, ints({0})}) == floats({2, 2}, {1, 2, 4, 6}));
  CHECK(run("CumSum", {x, ints({-1})}, {{"exclusive", 1}, {"reverse", 1}}) == floats({2, 2}, {2, 0, 4, 0}));
  CHECK(run("CumProd", {ints({2, 3, 4}), ints({0})}, {{"exclusive", 1}}) == ints({1, 2, 6}));
  check_close(run("LogCumSumExp", {floats({-inf, 1000, 1000, inf, inf, nan})}),
              floats({-inf, 1000, 1000.6931F, inf, inf, nan}), 2e-7);
  CHECK_THROWS_WITH(run("CumSum", {x, ints({2})}), says("axis"));
}

}  // namespace sprat::test
