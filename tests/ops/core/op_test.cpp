// Operators with their types erased.
#include "ops/core/op.hpp"

#include <catch2/catch_test_macros.hpp>

namespace sprat {
namespace {

struct Flip {
  static constexpr std::string_view name = "Flip";
  int axis = 0;

  Fact infer(Facts inputs) const { return {inputs[0].element, inputs[0].shape}; }
  Moves moves(Facts, std::span<const Strided> from, const Strided& to) const {
    return {{0, from[0].sliced(axis, to.extents[axis] - 1, to.extents[axis], -1), to}};
  }
  bool operator==(const Flip&) const = default;
};

struct Wrap {
  static constexpr bool reshapes = true;
  static constexpr InputSet shaping = InputSet::from(1);
  int axes = 0;

  std::string_view name() const { return axes == 0 ? "Keep" : "Wrap"; }
  Fact infer(Facts inputs) const {
    Shape shape = inputs[0].shape;
    shape.insert(shape.begin(), axes, 1);
    return {inputs[0].element, shape};
  }
  bool operator==(const Wrap&) const = default;
};

TEST_CASE("an operator keeps its type and attributes") {
  const Op flip = Flip{1};
  const Op wrap = Wrap{1};
  CHECK(flip.name() == "Flip");
  CHECK(wrap.name() == "Wrap");
  CHECK(flip.as<Flip>()->axis == 1);
  CHECK(flip.as<Wrap>() == nullptr);
  CHECK(flip == Op(Flip{1}));
  CHECK(flip != Op(Flip{0}));
  CHECK(flip != wrap);
  CHECK((flip.only_moves() && !flip.reshapes() && !flip.shaping().contains(1)));
  CHECK((wrap.reshapes() && !wrap.only_moves() && wrap.shaping().contains(40)));
}

TEST_CASE("moving and reshaping give an operator its reference") {
  const std::vector inputs{Tensor::of<int16_t>({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8})};
  CHECK(evaluate(Flip{0}, inputs) == Tensor::of<int16_t>({2, 2, 2}, {5, 6, 7, 8, 1, 2, 3, 4}));
  CHECK(evaluate(Flip{2}, inputs) == Tensor::of<int16_t>({2, 2, 2}, {2, 1, 4, 3, 6, 5, 8, 7}));
  CHECK(evaluate(Wrap{1}, inputs) == inputs[0].reshaped({1, 2, 2, 2}));
  CHECK_THROWS_AS(Op(Wrap{max_rank}).infer(std::vector{Fact::of(inputs[0])}), Error);
}

}  // namespace
}  // namespace sprat
