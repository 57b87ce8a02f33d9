// Operators on extents.
#include "ops/movement/shapes.hpp"

#include <array>

#include "tests/ops/calls.hpp"

namespace sprat::test {

TEST_CASE("Reshape fills in 0 and -1") {
  const Dim n = Dim::symbol("n");
  const Dim m = Dim::symbol("m");
  CHECK(lowered("Reshape", {variable({n, m, 12}), symbolic({n, -1, 3, 4})}).shape() == Shape{n, m, 3, 4});
  CHECK(run("Reshape", {counting({0, 3, 4}), ints({0, -1})}).extents() == Extents{0, 12});
  CHECK(run("Reshape", {counting({0, 3}), ints({3, 0})}, {{"allowzero", 1}}).extents() == Extents{3, 0});
  CHECK(lowered("Reshape", {variable({6}), variable({3}, Element::i64)}).shape().rank() == 3);
  CHECK_THROWS_WITH(run("Reshape", {counting({6}), ints({4, -1})}), says("cannot be reshaped"));
  CHECK_THROWS_WITH(run("Reshape", {counting({6}), ints({-1, -1})}), says("more than one -1"));
}

TEST_CASE("Squeeze, Unsqueeze and Flatten") {
  const Tensor x = counting({1, 3, 1});
  CHECK(run("Squeeze", {x}) == counting({3}));
  CHECK(run("Squeeze", {x}, {{"axes", Ints{-1}}}, 11) == counting({1, 3}));
  CHECK(run("Squeeze", {x}, {{"axes", Ints{}}}, 11) == counting({3}));
  CHECK(run("Squeeze", {x, ints({})}) == x);
  CHECK(run("Unsqueeze", {counting({3}), ints({-1, 0})}) == x);
  CHECK(run("Flatten", {x}, {{"axis", 3}}) == counting({3, 1}));
  CHECK_FALSE(lowered("Squeeze", {variable({Dim::symbol(), 1})}).outputs[0]);
  CHECK_THROWS_WITH(run("Squeeze", {x, ints({1})}), says("has the size 3, not 1"));
}

TEST_CASE("Shape clamps its bounds, and Size counts") {
  const Fact x = variable({2, 3, 4});
  CHECK(run("Shape", {x}, {{"start", -2}, {"end", 9}}) == ints({3, 4}));
  CHECK(run("Shape", {x}, {{"start", 2}, {"end", 1}}) == ints({}));
  CHECK(run("Size", {x}) == Tensor::scalar(Element::i64, 24));
}

TEST_CASE("Sizes evaluates its expressions") {
  const Dim n = Dim::symbol("n");
  const Sizes sizes{Element::i64, {2}, {2 * n + 1, 7}, {{n, 1}}};
  CHECK(sizes.infer(std::array{variable({3, n})}).symbolic == sizes.values);
  CHECK(sizes.infer(std::array{variable({3, 5})}).constant == ints({11, 7}));
  CHECK(evaluate(sizes, std::array{counting({3, 4})}) == ints({9, 7}));
}

TEST_CASE("Range counts up or down") {
  const Dim n = Dim::symbol("n");
  CHECK(run("Range", {ints({10}), ints({3}), ints({-3})}) == ints({10, 7, 4}));
  CHECK(run("Range", {floats({1}), floats({2}), floats({0.5})}) == floats({1, 1.5}));
  CHECK(run("Range", {ints({2}), ints({1}), ints({1})}) == ints({}));
  CHECK(lowered("Range", {ints({0}), symbolic({n}), ints({1})}).shape() == Shape{n});
  CHECK_THROWS_WITH(run("Range", {ints({0}), ints({1}), ints({0})}), says("must not be 0"));
  CHECK_THROWS_WITH(run("Range", {floats({0}), floats({inf}), floats({1})}), says("no end"));
}

}  // namespace sprat::test
