// Matrix products and attention.
#include "ops/algebra/matmul.hpp"

#include <array>

#include "tests/ops/calls.hpp"

namespace sprat::test {

TEST_CASE("MatMul broadcasts stacks, and drops the axis that it gives a vector") {
  CHECK(run("MatMul", {counting({2, 1, 2}), counting({2, 2})}) == floats({2, 1, 2}, {2, 3, 6, 11}));
  CHECK(run("MatMul", {floats({1, 2}), counting({2, 2, 1})}) == floats({2, 1}, {2, 8}));
  CHECK(run("MatMul", {ints({1, 2}), ints({3, 4})}) == Tensor::scalar(Element::i64, 11));
  CHECK(run("MatMul", {counting({1, 0}), counting({0, 2})}) == floats({1, 2}, {0, 0}));
  CHECK_THROWS_WITH(run("MatMul", {counting({2, 3}), counting({2, 3})}), says("3 columns, but the second has 2 rows"));
}

TEST_CASE("Gemm transposes and scales only if asked") {
  const Tensor square = counting({2, 2});
  const Attributes all{{"transA", 1}, {"transB", 1}, {"alpha", 2.F}, {"beta", 0.5F}};
  CHECK(run("Gemm", {square, square, floats({2, 4})}, all) == floats({2, 2}, {5, 14, 7, 24}));
  CHECK(lowered("Gemm", {variable({3, 2}), square, floats({2, 4})}, {{"transB", 1}}).operators == "MatMul Add");
  CHECK_THROWS_WITH(run("Gemm", {counting({1, 2}), square, square}), says("does not broadcast"));
}

TEST_CASE("from opset 29 on, Gemm's A may have any rank") {
  const Tensor b = counting({2, 2});
  CHECK(run("Gemm", {floats({1, 2}), b}, {{"transB", 1}}) == floats({2, 8}));
  CHECK(run("Gemm", {counting({2, 2, 1}), b}, {{"transA", 1}}) == floats({2, 1, 2}, {2, 3, 6, 11}));
  CHECK_THROWS_WITH(run("Gemm", {floats({1, 2}), b}, {}, 28), says("must have rank 2"));
}

TEST_CASE("Attention equals the operators that it stands for") {
  Random random(1);
  const std::array inputs{random.tensor({2, 3, 4, 5}), random.tensor({3, 6, 5}), random.tensor({2, 1, 6, 130}),
                          random.tensor({6})};
  const Tensor products = evaluate(MatMul{.transpose_b = true}, std::span(inputs).first(2));
  const Tensor scores = run("Add", {run("Mul", {products, floats({0.5})}), inputs[3]});
  check_close(evaluate(Attention{0.5}, inputs), run("MatMul", {run("Softmax", {scores}), inputs[2]}));
}

TEST_CASE("a row that is masked throughout gives NaN, or 0 if asked") {
  const Tensor one = floats({1, 1}, {1});
  const std::array inputs{one, one, one, floats({-inf})};
  check_close(evaluate(Attention{}, inputs), floats({1, 1}, {nan}));
  check_close(evaluate(Attention{.zero_nan_weights = true}, inputs), floats({1, 1}, {0}));
}

}  // namespace sprat::test
