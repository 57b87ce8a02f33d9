// The kernels that gather, scatter, select and sample.
#include <catch2/catch_test_macros.hpp>

#include "ops/indexing/gather.hpp"
#include "ops/indexing/scatter.hpp"
#include "ops/indexing/sort.hpp"
#include "ops/movement/movement.hpp"
#include "ops/sampling/grid.hpp"
#include "ops/shape_rules.hpp"
#include "ops/windows/pool.hpp"
#include "tests/backends/harness.hpp"

namespace sprat::test {
namespace {

constexpr int64_t least_size = 3;

Extents random_sizes(Random& random) {
  Extents extents(random.between(1, 4));
  for (int64_t& size : extents) size = random.between(least_size, extents.rank() < 3 ? 200 : 14);
  return extents;
}

// Inputs of int32 and int64 are indices into any of those sizes.
Trial indexed_trial(const std::string& kernel) {
  const auto input = [](const Fact& fact) {
    const bool indexes = fact.element == Element::i32 || fact.element == Element::i64;
    return Random(1).tensor(fact.shape.extents(), indexes ? -least_size : 0, least_size - 0.1, fact.element);
  };
  return {.kernel = kernel, .tolerance = 1e-5, .input = input, .gpu = {.may_use_cpu = true}};
}

// Repeated along some axes.
Value random_indices(Builder& b, Random& random, const Extents& extents) {
  Extents stored = extents;
  for (int64_t& size : stored) size = random.chance(0.3) ? 1 : size;
  return expand(scattered_input(b, random, stored, random.one_of({Element::i32, Element::i64})), Shape(extents));
}

Value random_data(Builder& b, Random& random, const Extents& extents) {
  return scattered_input(b, random, extents, random.one_of({Element::u8, Element::i16, Element::f32, Element::f64}));
}

TEST_CASE("gathers match the reference") {
  for_seeds(60, [](Random& random) {
    check_kernel(indexed_trial("gather"), [&](Builder& b) {
      Extents extents = random_sizes(random);
      const Value data = random_data(b, random, extents);
      const auto axis = static_cast<int>(random.between(0, extents.rank() - 1));
      if (random.chance(0.25)) return gather(data, random_indices(b, random, Extents(random.between(0, 2), 5)), axis);
      if (random.chance(0.35)) {
        const Extents tuples{random.between(1, 50), random.between(1, extents.rank() - axis)};
        return emit(GatherND{axis}, {data, random_indices(b, random, joined(between(extents, 0, axis), tuples))});
      }
      for (int64_t& size : extents) size -= random.between(0, 1);
      return gather_elements(data, random_indices(b, random, extents), axis);
    });
  });
}

TEST_CASE("scatters match the reference, also where updates meet") {
  for_seeds(80, [](Random& random) {
    check_kernel(indexed_trial("scatter"), [&](Builder& b) {
      Extents extents = random_sizes(random);
      const Merge merge =
          random.chance(0.5) ? Merge::replace : random.one_of({Merge::add, Merge::mul, Merge::max, Merge::min});
      // A computed tensor may be overwritten.
      const Value data =
          merge == Merge::replace ? random_data(b, random, extents) : scattered_input(b, random, extents) * 2;
      const auto axis = static_cast<int>(random.between(0, extents.rank() - 1));
      const auto updates = [&](const Extents& sizes) { return scattered_input(b, random, sizes, data.element()); };
      if (random.chance(0.4)) {
        const Extents places(random.between(0, 2), 4);
        const Value indices = random_indices(b, random, joined(places, {axis + 1}));
        const Value slices = updates(joined(places, between(extents, axis + 1, extents.rank())));
        return emit(ScatterND{merge}, {data, indices, slices});
      }
      extents[axis] = random.between(1, 9);
      return emit(ScatterElements{axis, merge}, {data, random_indices(b, random, extents), updates(extents)});
    });
  });
}

TEST_CASE("scatters that add integers match the reference") {
  for (const Element element : {Element::i32, Element::i64}) {
    check_cpu_kernel(indexed_trial("scatter"), [&](Builder& b) {
      return emit(ScatterElements{1, Merge::add},
                  {b.input({4, 5}, element), b.input({4, 30}, Element::i64), b.input({4, 30}, element)});
    });
  }
}

TEST_CASE("TopK matches the reference among ties and NaN") {
  for_seeds(80, [](Random& random) {
    const auto input = [](const Fact& fact) {
      Random draws(2);
      const Tensor x(fact.element, fact.shape.extents());
      for (int64_t i = 0; i < x.count(); ++i) {
        // Infinities become the extremes of an integer.
        x.set(i, draws.chance(0.03) ? draws.one_of({NAN, -NAN, INFINITY, -INFINITY})
                                    : draws.one_of({1.0F, -1.0F}) * static_cast<float>(draws.between(0, 20)));
      }
      return x;
    };
    check_kernel({.kernel = "top_k", .tolerance = 0, .input = input, .gpu = {.may_use_cpu = true}}, [&](Builder& b) {
      const Extents extents = random_sizes(random);
      const auto axis = static_cast<int>(random.between(0, extents.rank() - 1));
      const int64_t k = random.between(1, random.one_of({least_size, extents[axis]}));
      const Element element = random.one_of({Element::f32, Element::f32, Element::f64, Element::i32, Element::i64});
      return emit(TopK{axis, random.chance(0.5)}, {scattered_input(b, random, extents, element), b.list({k})});
    });
  });
}

TEST_CASE("GridSample matches the reference") {
  for_seeds(40, [](Random& random) {
    check_kernel({.kernel = "grid_sample", .gpu = {.precisions = {Element::f32}, .may_use_cpu = true}},
                 [&](Builder& b) {
                   const GridSample op{static_cast<GridSample::Mode>(random.between(0, 2)),
                                       static_cast<GridSample::Padding>(random.between(0, 2)),
                                       static_cast<GridSample::Coordinates>(random.between(0, 2))};
                   Extents extents{2, random.between(1, 20)};
                   for (int64_t axes = random.between(1, 3); axes > 0; --axes) extents.push_back(random.between(1, 7));
                   return emit(op, {scattered_input(b, random, extents), b.input({2, 9, 7, extents.rank() - 2}) * 2});
                 });
  });
}

TEST_CASE("GridSample matches the reference far outside, and on what is not finite") {
  const auto input = [](const Fact& fact) {
    Random draws(4);
    const bool is_grid = fact.dim(-1) == 2;
    const Tensor x = draws.tensor(fact.shape.extents(), -1.5, 1.5);
    for (int64_t i = 0; i < x.count(); ++i) {
      if (is_grid && draws.chance(0.3)) x.set(i, draws.one_of({NAN, INFINITY, -INFINITY, 1e20F, -77.7F, 1.0F, -1.0F}));
    }
    if (!is_grid) x.set(0, INFINITY);
    return x;
  };
  for_seeds(60, [&](Random& random) {
    check_cpu_kernel({.kernel = "grid_sample", .input = input}, [&](Builder& b) {
      const GridSample op{static_cast<GridSample::Mode>(random.between(0, 1)),
                          static_cast<GridSample::Padding>(random.between(0, 2)),
                          static_cast<GridSample::Coordinates>(random.between(0, 2))};
      return emit(op, {b.input({2, random.one_of({3, 9}), random.between(1, 6), 5}), b.input({2, 9, 15, 2})});
    });
  });
}

TEST_CASE("pools along the long lines of planes match the reference") {
  for_seeds(60, [](Random& random) {
    check_cpu_kernel({.kernel = "pool"}, [&](Builder& b) {
      const int64_t rank = random.between(1, 3);
      const auto some = [&](int64_t low, int64_t high) {
        Extents list(rank);
        for (int64_t& size : list) size = random.between(low, high);
        return list;
      };
      const Window window{some(2, 4), some(1, 3), some(1, 2), some(0, 1), some(0, 1), {}, random.chance(0.5)};
      const auto kind = random.one_of({Pool::Kind::max, Pool::Kind::average, Pool::Kind::average_with_pads});
      Extents extents = joined({2, random.between(1, 9)}, some(7, 9));
      extents.back() = random.between(32, 100);
      return emit(Pool{kind, window}, {apply(Function::sqrt, b.input(Shape(extents)) + 0.999)});  // With some NaNs.
    });
  });
}

TEST_CASE("pools of volumes match the reference") {
  for_seeds(20, [](Random& random) {
    check_kernel({.kernel = "pool", .gpu = {.may_use_cpu = true}}, [&](Builder& b) {
      const auto three = [&](int64_t low, int64_t high) {
        return Extents{random.between(low, high), random.between(low, high), random.between(low, high)};
      };
      const Window window{three(2, 3), three(1, 2), three(1, 2), three(0, 1), three(0, 1), {}, random.chance(0.5)};
      const auto kind = random.one_of({Pool::Kind::max, Pool::Kind::average, Pool::Kind::average_with_pads});
      return emit(Pool{kind, window}, {scattered_input(b, random, joined({2, random.between(1, 20)}, three(5, 8)))});
    });
  });
}

}  // namespace
}  // namespace sprat::test
