// Einsum, Det and the losses.
#include <cmath>

#include "tests/ops/calls.hpp"

namespace sprat::test {
namespace {

Tensor einsum(const std::string& equation, const std::vector<Input>& inputs) {
  return run("Einsum", inputs, {{"equation", equation}});
}

}  // namespace

TEST_CASE("Einsum transposes, sums, multiplies and takes diagonals") {
  const Tensor a = counting({2, 3});
  const Tensor v = floats({1, 10, 100});
  CHECK(einsum("aB", {a}) == floats({3, 2}, {0, 3, 1, 4, 2, 5}));
  CHECK(einsum("ij->j", {a}) == floats({3, 5, 7}));
  CHECK(einsum("ii", {counting({3, 3})}) == floats({}, {12}));
  CHECK(einsum("iji->ji", {counting({2, 2, 2})}) == floats({2, 2}, {0, 5, 2, 7}));
  CHECK(einsum("i j, j", {a, v}) == floats({210, 543}));
  CHECK(einsum("ij,j->ij", {a, v}) == floats({2, 3}, {0, 10, 200, 3, 40, 500}));
  CHECK(einsum("ij,k,jl,->l", {a, v, floats({3, 1}, {1, 1, 0}), floats({}, {2})}) == floats({1776}));
  CHECK(einsum("...j,...j->...", {counting({2, 1, 3}), a}) == floats({2, 2}, {5, 14, 14, 50}));
  CHECK(einsum("ij,ij->i", {a, floats({2, 1}, {1, 2})}) == floats({3, 24}));
  CHECK(einsum("ij,jk", {counting({1, 0}), counting({0, 2})}) == floats({1, 2}, {0, 0}));
  CHECK(einsum("i,i", {ints({1, 2}), ints({3, 4})}) == ints({11}).reshaped({}));
}

TEST_CASE("Einsum is a matrix product whatever the sizes") {
  const Dim batch = Dim::symbol();
  const Dim length = Dim::symbol();
  const Fact heads = variable({batch, 4, length, 8});
  const Lowered scores = lowered("Einsum", {heads, heads}, {{"equation", "bhqd,bhkd->bhqk"}});
  CHECK(scores.operators == "Transpose MatMul");
  CHECK(scores.shape() == Shape{batch, 4, length, length});
}

TEST_CASE("Einsum refuses equations that do not fit") {
  const Tensor a = counting({2, 3});
  CHECK_THROWS_WITH(einsum("ij,j", {a}), says("2 terms"));
  CHECK_THROWS_WITH(einsum("...ijk", {a}), says("rank 2"));
  CHECK_THROWS_WITH(einsum("i..", {a}), says("only letters"));
  CHECK_THROWS_WITH(einsum("ij->k", {a}), says("'k'"));
  CHECK_THROWS_WITH(einsum("ij->ii", {a}), says("repeated"));
  CHECK_THROWS_WITH(einsum("ii", {a}), says("sizes 2 and 3"));
  CHECK_THROWS_WITH(einsum("ij,ji", {a, a}), says("broadcast"));
}

TEST_CASE("Det pivots, and overflows only if its result does") {
  check_close(run("Det", {floats({3, 2, 2}, {0, 2, 3, 4, 1, 2, 2, 4, 1, 0, nan, 1})}), floats({-6, 0, nan}));
  CHECK(run("Det", {counting({0, 0})}) == floats({}, {1}));
  const Tensor scales = Tensor::of<double>({3, 3}, {1e200, 0, 0, 0, 1e200, 0, 0, 0, 1e-300});
  check_close(run("Det", {scales}), Tensor::scalar(Element::f64, 1e100));
  CHECK_THROWS_WITH(run("Det", {counting({2, 3})}), says("square"));
}

TEST_CASE("losses weigh their classes and skip the ignored one") {
  const Tensor logs = floats({3, 2}, {-1, -2, -3, -4, -inf, -6});
  const auto loss = [&](const std::string& reduction) {
    return run("NegativeLogLikelihoodLoss", {logs, ints({1, 0, 7}), floats({1, 3})},
               {{"reduction", reduction}, {"ignore_index", 7}});
  };
  check_close(loss("none"), floats({6, 3, 0}));
  check_close(loss("sum"), floats({}, {9}));
  check_close(loss("mean"), floats({}, {2.25}));
  check_close(run("SoftmaxCrossEntropyLoss", {floats({2, 2}, {500, 500, 0, -200}), ints({0, 1})}),
              floats({}, {100 + std::log(2.F) / 2}));
  CHECK_THROWS_WITH(run("NegativeLogLikelihoodLoss", {logs, ints({1, 0, 7})}), says("7"));
  CHECK_THROWS_WITH(run("NegativeLogLikelihoodLoss", {logs, ints({1, 0})}), says("labels"));
}

}  // namespace sprat::test
