// Pad.
#include "ops/movement/movement.hpp"

#include <array>

#include "tests/ops/calls.hpp"

namespace sprat::test {

TEST_CASE("Pad crops first, then pads in each mode") {
  const auto padded = [](const char* mode, const Ints& pads) {
    return run("Pad", {floats({1, 2, 3}), ints(pads), floats({}, {9})}, {{"mode", mode}});
  };
  CHECK(padded("constant", {2, -1}) == floats({9, 9, 1, 2}));
  CHECK(padded("constant", {-4, 3}) == floats({9, 9}));
  CHECK(padded("edge", {2, 1}) == floats({1, 1, 1, 2, 3, 3}));
  CHECK(padded("reflect", {2, 1}) == floats({3, 2, 1, 2, 3, 2}));
  CHECK(padded("wrap", {4, 2}) == floats({3, 1, 2, 3, 1, 2, 3, 1, 2}));
  CHECK(padded("wrap", {-1, 1}) == floats({2, 3, 2}));
  CHECK_THROWS_WITH(padded("reflect", {3, 0}), says("too few to reflect 3"));
  CHECK_THROWS_WITH(padded("edge", {-3, 1}), says("no elements"));
  CHECK_THROWS_WITH(padded("constant", {-2, -2}), says("the size -1"));
}

TEST_CASE("Pad fills corners, and takes axes") {
  const Tensor x = counting({2, 2});
  CHECK(run("Pad", {x, ints({1, 0, 0, 1})}, {{"mode", "reflect"}}) == floats({3, 3}, {2, 3, 2, 0, 1, 0, 2, 3, 2}));
  CHECK(run("Pad", {x}, {{"pads", Ints{1, 0, 0, 1}}, {"value", 9.F}}, 10) ==
        floats({3, 3}, {9, 9, 9, 0, 1, 9, 2, 3, 9}));
  CHECK(run("Pad", {x, ints({0, 1}), {}, ints({-1})}) == floats({2, 3}, {0, 1, 0, 2, 3, 0}));
}

TEST_CASE("Pad's moves fill each element once") {
  const std::array facts{variable({3, 4}), variable({}), Fact::of(ints({2, 1, 1, 3})), Fact::of(ints({0, 1}))};
  const std::array from{Strided::dense({3, 4}), Strided::dense({})};
  for (const Pad::Mode mode : {Pad::Mode::constant, Pad::Mode::reflect, Pad::Mode::edge, Pad::Mode::wrap}) {
    std::vector<int> writes(6 * 8);
    for (const Move& move : Pad{mode}.moves(facts, from, Strided::dense({6, 8}))) {
      Extents index(move.to.rank(), 0);
      do {
        ++writes.at(move.to.at(index));
      } while (advance(index, move.to.extents));
    }
    CHECK(writes == std::vector(6 * 8, 1));
  }
}

}  // namespace sprat::test
