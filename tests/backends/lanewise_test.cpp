#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "ops/reductions/normalize.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/sampling/resize.hpp"
#include "ops/signal/dft.hpp"
#include "tests/backends/harness.hpp"
#include "tests/support/subject.hpp"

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
    check_kernel({.kernel = "norm"}, [&](Builder& b) {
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

TEST_CASE("softmax of rows of about one vector matches the reference") {
  for (int64_t length = 7; length <= 17; ++length) {
    check_kernel({.kernel = "softmax", .tolerance = 1e-6},
                 [&](Builder& b) { return emit(Softmax{1}, {b.input({5, length}) * 64}); });
  }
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

TEST_CASE("products, and reductions of other types, match the reference") {
  using enum Reduce::Kind;
  for_seeds(60, [](Random& random) {
    const auto input = [&](const Fact& fact) {
      const bool is_real = is_float(fact.element);
      return random.tensor(fact.shape.extents(), is_real ? 0.99 : -9, is_real ? 1.01 : 9, fact.element);
    };
    check_kernel({.kernel = "reduce",
                  .tolerance = 5e-5,
                  .input = input,
                  .gpu = {.precisions = {Element::f32}, .may_use_cpu = true}},
                 [&](Builder& b) {
                   Extents extents = random_extents(random, 10000);
                   const int axis = random_axis(random, extents);
                   ++extents[axis];
                   const Element element =
                       random.one_of({Element::f32, Element::f64, Element::i32, Element::i64, Element::boolean});
                   const auto kind =
                       element == Element::boolean
                           ? random.one_of({max, min})
                           : random.one_of({product, max, min, sum, element == Element::i32 ? sum : mean});
                   return reduce(kind, scattered_input(b, random, extents, element), {axis});
                 });
  });
}

TEST_CASE("reductions of many short lanes match the reference") {
  using enum Reduce::Kind;
  for (int64_t length = 2; length <= 5; ++length) {
    for (const Reduce::Kind kind : {sum, mean, max, min, product}) {
      check_cpu_kernel({.kernel = "reduce"}, [&](Builder& b) {
        return reduce(kind, apply(Function::sqrt, b.input({100, length}) + 0.9), {1});  // With some NaNs.
      });
    }
  }
}

TEST_CASE("the mean of narrow integers does not wrap") {
  const Subject subject([](Builder& b) { return b.call("ReduceMean", {b.input({2}, Element::i32)}); });
  const Tensor x = Tensor::of({2}, std::vector{INT32_MAX, INT32_MAX - 2});
  CHECK(subject.run({x})[0] == Tensor::of({1}, std::vector{INT32_MAX - 1}));
}

TEST_CASE("a reduction keeps its type when only a run tells its rank") {
  const Subject subject([](Builder& b) {
    const Value x = b.input({2, 2}, Element::i64);
    return emit(Reduce{Reduce::Kind::product, false}, {x, b.input({Dim::symbol()}, Element::i64)});
  });
  CHECK(subject.run({Tensor::list({2, 3, 4, 5}).reshaped({2, 2}), Tensor::list({1})})[0] == Tensor::list({6, 20}));
}

TEST_CASE("positions of extremes match the reference") {
  for_seeds(60, [](Random& random) {
    const auto input = [&](const Fact& fact) {
      Tensor values = random.tensor(fact.shape.extents(), -20, 20, fact.element);
      for (int64_t i = 0; i < values.count(); ++i) {
        values.set(i, random.chance(0.002) ? NAN : std::floor(values.get<double>(i)));  // With ties.
      }
      return values;
    };
    check_kernel({.kernel = "extreme", .tolerance = 0, .input = input, .gpu = {.may_use_cpu = true}}, [&](Builder& b) {
      const Extents extents = random_extents(random, 700);
      const Element element = random.one_of({Element::f32, Element::f32, Element::f64, Element::i32, Element::i64});
      const ArgReduce op{random_axis(random, extents), random.chance(0.5), random.chance(0.5), random.chance(0.4)};
      return emit(op, {scattered_input(b, random, extents, element)});
    });
  });
}

TEST_CASE("cumulative sums and products match the reference") {
  for_seeds(60, [](Random& random) {
    const auto input = [&](const Fact& fact) { return random.tensor(fact.shape.extents(), -2, 2, fact.element); };
    check_kernel({.kernel = "accumulate",
                  .tolerance = 0,
                  .input = input,
                  .gpu = {.precisions = {Element::f32}, .may_use_cpu = true}},
                 [&](Builder& b) {
                   const Extents extents = random_extents(random, 700);
                   const Element element = random.one_of({Element::f32, Element::f64, Element::i32, Element::i64});
                   const Accumulate op{random.one_of({Accumulate::Kind::sum, Accumulate::Kind::product}),
                                       random.chance(0.5), random.chance(0.5)};
                   return emit(op,
                               {scattered_input(b, random, extents, element), b.integer(random_axis(random, extents))});
                 });
  });
}

TEST_CASE("extremes and sums down many columns match the reference") {
  check_cpu_kernel({.kernel = "extreme"}, [](Builder& b) { return emit(ArgReduce{0}, {b.input({5, 2500})}); });
  check_cpu_kernel({.kernel = "accumulate"}, [](Builder& b) {
    return emit(Accumulate{Accumulate::Kind::sum}, {b.input({5, 2500}), b.integer(0)});
  });
}

TEST_CASE("Fourier transforms match the reference") {
  const Trial trial{.kernel = "dft", .gpu = {.precisions = {Element::f32}, .may_use_cpu = true}};
  for_seeds(30, [&](Random& random) {
    check_kernel(trial, [&](Builder& b) {
      Extents extents = random_extents(random, 300);
      const int axis = random_axis(random, extents);
      extents.push_back(random.between(1, 2));
      const Dft op{random.chance(0.5), random.chance(0.5)};
      return emit(op, {scattered_input(b, random, extents), b.integer(axis), b.integer(random.between(1, 300))});
    });
  });
  check_kernel(trial,
               [](Builder& b) { return b.call("STFT", {b.input({2, 4000, 1}), b.integer(160), b.weights({400})}); });
}

TEST_CASE("resizing matches the reference") {
  for_seeds(40, [](Random& random) {
    check_kernel({.kernel = "resize", .gpu = {.may_use_cpu = true}}, [&](Builder& b) {
      Extents extents{random.between(1, 2), random.between(1, 20)};
      Extents sizes;
      Resize op{.mode = random.one_of({Resize::Mode::nearest, Resize::Mode::linear, Resize::Mode::cubic}),
                .coordinates = random.one_of({Resize::Coordinates::half_pixel, Resize::Coordinates::align_corners})};
      op.antialias = op.mode != Resize::Mode::nearest && random.chance(0.3);
      for (int64_t axes = random.between(1, 3); axes > 0; --axes) {
        op.axes.push_back(extents.rank());
        extents.push_back(random.between(1, 12));
        sizes.push_back(extents.back() + random.one_of<int64_t>({1, extents.back(), 9}) - extents.back() / 3 * 2 + 1);
      }
      return emit(op, {scattered_input(b, random, extents), b.list(sizes)});
    });
  });
}

TEST_CASE("resizing of any axes, and along long lines, matches the reference") {
  for_seeds(100, [](Random& random) {
    check_cpu_kernel({.kernel = "resize"}, [&](Builder& b) {
      Extents extents = random_extents(random, 150);
      if (random.chance(0.5)) extents.push_back(random.between(1, 70));
      Resize op{.mode = random.one_of({Resize::Mode::nearest, Resize::Mode::linear, Resize::Mode::cubic})};
      Extents sizes;
      for (int axis = extents.rank() - 1; axis >= 0 && sizes.rank() < 3; --axis) {
        if (random.chance(0.4) && (axis > 0 || !sizes.empty())) continue;
        op.axes.push_back(axis);
        const int64_t size = extents[axis];
        sizes.push_back(random.one_of({size / 4, size * 2 / 3, size + 1, 2 * size}) + (size < 4 ? size + 1 : 0));
      }
      return emit(op, {scattered_input(b, random, extents), b.list(sizes)});
    });
  });
}

}  // namespace
}  // namespace sprat::test
