// Slice and Split.
#include "ops/movement/movement.hpp"

#include <array>

#include "tests/ops/calls.hpp"

namespace sprat::test {

constexpr int64_t least = std::numeric_limits<int64_t>::min();
constexpr int64_t most = std::numeric_limits<int64_t>::max();

static Lowered sliced(const Input& x, int64_t start, int64_t end, int64_t step) {
  return lowered("Slice", {x, ints({start}), ints({end}), {}, ints({step})});
}

TEST_CASE("Slice clamps its bounds") {
  const Tensor x = counting({5});
  CHECK(sliced(x, 1, most, 2).tensor() == floats({1, 3}));
  CHECK(sliced(x, -1, least, -2).tensor() == floats({4, 2, 0}));
  CHECK(sliced(x, most, least, least).tensor() == floats({4}));
  CHECK(sliced(x, 3, 1, 1).tensor() == counting({0}));
  CHECK(run("Slice", {x}, {{"starts", Ints{-2}}, {"ends", Ints{9}}}, 9) == floats({3, 4}));
  CHECK_THROWS_WITH(sliced(x, 0, 1, 0), says("step must not be 0"));
}

TEST_CASE("a symbolic Slice has the size that each concrete one has") {
  const Dim n = Dim::symbol("n");
  CHECK(sliced(variable({n}), 0, most, 1).shape() == Shape{n});
  CHECK(sliced(variable({n}), -1, least, -1).shape() == Shape{n});
  Random random(1);
  const auto bound = [&] { return random.one_of({least, most, random.between(-6, 6), random.between(-2, 2)}); };
  for (int trial = 0; trial < 1000; ++trial) {
    const int64_t size = random.between(0, 5);
    const int64_t start = bound();
    const int64_t end = bound();
    const int64_t step = random.one_of({-2, -1, 1, 3});
    CAPTURE(size, start, end, step);
    const Dim length = sliced(variable({n}), start, end, step).shape()[0];
    REQUIRE(length.evaluate([&](const Dim&) { return size; }) ==
            sliced(counting({size}), start, end, step).tensor().count());
  }
}

TEST_CASE("Split makes even parts, or those that it is told") {
  const Tensor x = counting({5});
  CHECK(lowered("Split", {x}, {{"num_outputs", 2}}, 18, 2).tensor(1) == floats({3, 4}));
  CHECK(lowered("Split", {x}, {{"split", Ints{1, 4}}}, 11, 2).tensor(0) == floats({0}));
  CHECK_THROWS_WITH(lowered("Split", {x}, {}, 13, 2), says("add up to 4"));
  const Lowered halves = lowered("Split", {variable({Dim::symbol()})}, {}, 13, 2);
  CHECK(halves.shape(0) == halves.shape(1));
}

TEST_CASE("sizes that only a run shows are checked in it") {
  CHECK(lowered("Split", {variable({5, 3}), variable({2}, Element::i64)}, {}, 18, 2).shape(1)[1] == 3);
  CHECK(evaluate(SplitPoints{}, std::array{ints({2, 0, 3}), ints({5})}) == ints({0, 2, 2, 5}));
  CHECK_THROWS_WITH(evaluate(SplitPoints{}, std::array{ints({2, 2}), ints({5})}), says("add up to 4"));
}

}  // namespace sprat::test
