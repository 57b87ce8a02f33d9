// Gathers.
#include "ops/indexing/gather.hpp"
#include "tests/ops/calls.hpp"

namespace sprat::test {

TEST_CASE("Gather puts the indices' axes in place of its own") {
  const Tensor x = counting({2, 3});
  CHECK(run("Gather", {x, Tensor::scalar(Element::i32, -1)}) == floats({3, 4, 5}));
  CHECK(run("Gather", {x, ints({2, 0}).reshaped({1, 2})}, {{"axis", -1}}) == floats({2, 1, 2}, {2, 0, 5, 3}));
  CHECK_THROWS_WITH(run("Gather", {x, ints({2})}), says("index 2 is out of range"));
  CHECK_THROWS_WITH(run("Gather", {x, floats({0})}), says("must be integers"));
}

TEST_CASE("GatherND indexes within each batch") {
  const Tensor x = counting({2, 2, 2});
  const Tensor indices = ints({1, 0, 0, -1}).reshaped({2, 2});
  CHECK(run("GatherND", {x, indices}) == floats({2, 2}, {4, 5, 2, 3}));
  CHECK(run("GatherND", {x, indices}, {{"batch_dims", 1}}) == floats({2, 5}));
  CHECK_THROWS_WITH(run("GatherND", {x, ints({0, 0, 0, 0})}), says("has 4 entries"));
  CHECK_FALSE(lowered("GatherND", {x, variable({Dim::symbol()}, Element::i64)}).outputs[0]);
}

TEST_CASE("GatherElements replaces one coordinate of each element") {
  const Tensor x = counting({2, 3});
  CHECK(run("GatherElements", {x, ints({2, -3}).reshaped({2, 1})}, {{"axis", 1}}) == floats({2, 1}, {2, 3}));
  CHECK(run("GatherElements", {x, ints({1, 0}).reshaped({1, 2})}) == floats({1, 2}, {3, 1}));
  CHECK_THROWS_WITH(run("GatherElements", {x, ints({0, 0, 0, 0}).reshaped({1, 4})}), says("only 3 in the data"));
  CHECK_THROWS_WITH(run("GatherElements", {x, ints({2}).reshaped({1, 1})}), says("index 2 is out of range"));
}

TEST_CASE("gathers take strings") {
  CHECK(run("Gather", {Tensor::strings({2}, {"a", "b"}), ints({1, 1, 0})}) == Tensor::strings({3}, {"b", "b", "a"}));
}

}  // namespace sprat::test
