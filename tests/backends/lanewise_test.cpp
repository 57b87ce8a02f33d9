#include <catch2/catch_test_macros.hpp>

#include "ops/normalize.hpp"
#include "ops/reduce.hpp"
#include "ops/resize.hpp"
#include "tests/backends/harness.hpp"

namespace sprat::test {
namespace {

// One axis may be long.
Extents random_extents(Random& random, int64_t longest) {
  Extents extents(random.between(1, 4));
  for (int64_t& size : extents) size = random.between(1, 5);
  extents[random.between(0, extents.rank() - 1)] = random.between(2, random.one_of<int64_t>({40, longest}));
  return extents;
}

int random_axis(Random& random, const Extents& extents) {
  return static_cast<int>(random.between(0, extents.rank() - 1));
}

TEST_CASE("norms match the reference") {
  for_seeds(40, [](Random& random) {
    check_kernel({.kernel = "normalize"}, [&](Builder& b) {
      const Extents extents = random_extents(random, 3000);
      const Normalize op{random_axis(random, extents), 1e-2F, random.chance(0.7)};
      return random_epilogue(b, random, emit(op, {scattered_input(b, random, extents)}), extents.rank() - 1);
    });
  });
}

TEST_CASE("softmax matches the reference") {
  for_seeds(40, [](Random& random) {
    check_kernel({.kernel = "softmax", .tolerance = 1e-6}, [&](Builder& b) {
      const Extents extents = random_extents(random, 3000);
      return emit(Softmax{random_axis(random, extents)}, {scattered_input(b, random, extents) * 64});
    });
  });
}

TEST_CASE("reductions match the reference") {
  for_seeds(100, [](Random& random) {
    check_kernel({.tolerance = 5e-5}, [&](Builder& b) {
      const Extents extents = random_extents(random, 10000);
      Extents axes;
      for (int axis = 0; axis < extents.rank(); ++axis) {
        if (random.chance(0.5)) axes.push_back(axis);
      }
      const auto kind = random.one_of({Reduce::Kind::sum, Reduce::Kind::mean, Reduce::Kind::max, Reduce::Kind::min});
      Value x = scattered_input(b, random, extents);
      if (random.chance(0.2)) x = apply(Function::sqrt, x + 0.999);  // A few NaNs.
      return emit(Reduce{kind, random.chance(0.5)}, {x, b.list(axes)});
    });
  });
}

TEST_CASE("resizing matches the reference") {
  for_seeds(40, [](Random& random) {
    check_kernel({.kernel = "resize"}, [&](Builder& b) {
      Extents extents{random.between(1, 2), random.between(1, 20)};
      Extents sizes;
      Resize op{.mode = random.one_of({Resize::Mode::nearest, Resize::Mode::linear, Resize::Mode::cubic}),
                .coordinates = random.one_of({Resize::Coordinates::half_pixel, Resize::Coordinates::align_corners})};
      op.antialias = op.mode != Resize::Mode::nearest && random.chance(0.3);
      for (int64_t axes = random.between(1, 2); axes > 0; --axes) {
        op.axes.push_back(extents.rank());
        extents.push_back(random.between(1, 12));
        sizes.push_back(extents.back() + random.one_of<int64_t>({1, extents.back(), 9}) - extents.back() / 3 * 2 + 1);
      }
      return emit(op, {scattered_input(b, random, extents), b.list(sizes)});
    });
  });
}

}  // namespace
}  // namespace sprat::test
