// Transpose, Concat, Expand and Tile.
#include "ops/movement/movement.hpp"
#include "tests/ops/calls.hpp"

namespace sprat::test {

TEST_CASE("Transpose reverses the axes by default") {
  CHECK(run("Transpose", {counting({2, 3})}) == floats({3, 2}, {0, 3, 1, 4, 2, 5}));
  CHECK_THROWS_WITH(run("Transpose", {counting({2, 3})}, {{"perm", Ints{0}}}), says("not an order"));
}

TEST_CASE("Concat joins along one axis") {
  const Dim n = Dim::symbol("n");
  const Attributes last{{"axis", -1}};
  CHECK(run("Concat", {counting({2, 1}), counting({2, 0}), counting({2, 2})}, last) ==
        floats({2, 3}, {0, 0, 1, 1, 2, 3}));
  CHECK(lowered("Concat", {variable({Dim::symbol(), n}), variable({2, 1})}, last).shape() == Shape{2, n + 1});
  CHECK_THROWS_WITH(run("Concat", {counting({2, 1}), counting({3, 1})}, last), says("sizes 2 and 3 on axis 0"));
}

TEST_CASE("Expand, ConstantOfShape and Tile repeat elements") {
  CHECK(run("Expand", {counting({2, 1}), ints({1, 1, 2})}) == floats({1, 2, 2}, {0, 0, 1, 1}));
  CHECK(run("ConstantOfShape", {ints({2})}, {{"value", ints({7})}}) == ints({7, 7}));
  CHECK(run("ConstantOfShape", {ints({})}) == floats({}, {0}));
  CHECK(run("Tile", {counting({2, 1}), ints({2, 2})}) == floats({4, 2}, {0, 0, 1, 1, 0, 0, 1, 1}));
  CHECK(run("Tile", {counting({2}), ints({0})}) == counting({0}));
  CHECK(lowered("Expand", {variable({3, 1}), variable({2}, Element::i64)}).shape()[0] == 3);
  CHECK_THROWS_WITH(run("Expand", {counting({1}), ints({-1})}), says("negative"));
  CHECK_THROWS_WITH(run("Tile", {counting({2}), ints({1, 1})}), says("must have 1 entries"));
}

TEST_CASE("SpaceToDepth undoes DepthToSpace in both orders") {
  const Tensor x = counting({1, 8, 1, 1});
  const std::pair<const char*, Tensor> answers[] = {{"DCR", floats({1, 2, 2, 2}, {0, 2, 4, 6, 1, 3, 5, 7})},
                                                    {"CRD", counting({1, 2, 2, 2})}};
  for (const auto& [mode, answer] : answers) {
    const Attributes blocks{{"blocksize", 2}, {"mode", mode}};
    CHECK(run("DepthToSpace", {x}, blocks) == answer);
    CHECK(run("SpaceToDepth", {answer}, blocks) == x);
  }
}

}  // namespace sprat::test
