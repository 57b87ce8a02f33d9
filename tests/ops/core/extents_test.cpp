// Extents, and views through strides.
#include "ops/core/extents.hpp"

#include <catch2/catch_test_macros.hpp>

#include "tests/support/tensors.hpp"

namespace sprat {
namespace {

std::vector<int64_t> positions(const Strided& view) {
  std::vector<int64_t> all;
  Extents index(view.rank(), 0);
  do {
    all.push_back(view.at(index));
  } while (advance(index, view.extents));
  return all;
}

Extents random_factors(test::Random& random, int64_t count) {
  Extents factors;
  while (count > 1) {
    const int64_t factor = random.between(1, count);
    if (count % factor != 0) continue;
    factors.push_back(factor);
    count /= factor;
  }
  return factors;
}

// The only strides that could give these positions under `extents`.
Strided implied_view(const std::vector<int64_t>& wanted, const Extents& extents) {
  Strided view = Strided::dense(extents);
  view.offset = wanted[0];
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (extents[axis] > 1) view.strides[axis] = wanted[view.strides[axis]] - wanted[0];
  }
  return view;
}

TEST_CASE("counts and axes are checked") {
  CHECK(count_of({}) == 1);
  CHECK(count_of({2, 0, 3}) == 0);
  CHECK_THROWS_AS(count_of({2, -1}), Error);
  CHECK_THROWS_AS(count_of({int64_t{1} << 32, int64_t{1} << 32}), Error);
  CHECK(axis_in(-1, 3) == 2);
  CHECK_THROWS_AS(axis_in(3, 3), Error);
  CHECK_THROWS_AS(axis_in(-4, 3), Error);
}

TEST_CASE("views permute, slice and broadcast") {
  const Strided matrix = Strided::dense({2, 3});
  CHECK(positions(matrix.permuted({1, 0})) == std::vector<int64_t>{0, 3, 1, 4, 2, 5});
  CHECK(positions(matrix.sliced(1, 2, 2, -2)) == std::vector<int64_t>{2, 0, 5, 3});
  CHECK(Strided::dense({3, 1}).broadcast_to({2, 3, 4}).strides == Extents{0, 1, 0});
  CHECK_THROWS_AS(matrix.broadcast_to({3, 3}), Error);
}

TEST_CASE("density ignores axes of size 1") {
  const Extents channels_last{0, 2, 3, 1};
  CHECK(Strided::dense({2, 3, 4, 5}, channels_last).strides == Extents{60, 1, 15, 3});
  CHECK_FALSE(Strided::dense({2, 3, 4, 5}, channels_last).is_dense());
  CHECK(Strided::dense({2, 3, 1, 1}, channels_last).is_dense());
}

TEST_CASE("a view reshapes exactly when strides can express the result") {
  test::Random random(2);
  for (int round = 0; round < 3000; ++round) {
    const Extents extents{random.between(1, 4), random.between(1, 4), random.between(1, 6)};
    Strided view = Strided::dense(extents, random.one_of<Extents>({{0, 1, 2}, {1, 2, 0}, {2, 0, 1}, {0, 2, 1}}));
    const int axis = static_cast<int>(random.between(0, 2));
    if (random.chance(0.3)) view = view.sliced(axis, extents[axis] - 1, random.between(1, extents[axis]), -1);
    if (random.chance(0.2)) view.strides[axis] = 0;

    const Extents target = random_factors(random, view.count());
    const std::optional<Strided> reshaped = view.reshaped(target);
    INFO(text("{} by {} to {}", view.extents, view.strides, target));
    REQUIRE(reshaped.has_value() == (positions(implied_view(positions(view), target)) == positions(view)));
    if (reshaped) REQUIRE(positions(*reshaped) == positions(view));
  }
}

}  // namespace
}  // namespace sprat
