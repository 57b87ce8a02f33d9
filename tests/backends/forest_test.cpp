#include "ops/ml/forest.hpp"

#include <catch2/catch_test_macros.hpp>

#include "tests/backends/harness.hpp"

namespace sprat::test {

TEST_CASE("forests share their rows among threads") {
  for_seeds(4, [](Random& random) {
    Trees trees{.leaf_count = 50, .target_count = 3};
    for (int64_t leaf = 0; leaf < trees.leaf_count; ++leaf)
      trees.weights.push_back({leaf, leaf % 3, static_cast<double>(leaf)});
    for (int64_t node = trees.leaf_count; node < 150; ++node) {
      trees.branches.push_back(
          {.feature = node % 5, .if_true = random.between(0, node - 1), .if_false = random.between(0, node - 1)});
      if (random.chance(0.3)) trees.roots.push_back(node);
    }
    const Extents extents{random.between(1, 600), 5};
    const Element element = random.one_of({Element::f32, Element::f64});
    check_kernel({.kernel = "forest", .gpu = {.may_use_cpu = true}},
                 [&](Builder& b) { return emit(Forest(trees), {b.input(Shape(extents), element)}); });
  });
}

}  // namespace sprat::test
