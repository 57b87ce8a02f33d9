// Gathers.
#include "ops/gather.hpp"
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
}

}  // namespace sprat::test
