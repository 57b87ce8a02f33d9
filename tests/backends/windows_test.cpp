// Im2Col, Col2Im, LocalConv, Dilation2D, DeformConv and FakeQuant on each device.
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/sampling/deform.hpp"
#include "ops/shape_rules.hpp"
#include "ops/windows/dilation.hpp"
#include "ops/windows/local_conv.hpp"
#include "ops/windows/unfold.hpp"
#include "tests/backends/harness.hpp"

namespace sprat::test {
namespace {

const GpuTrial left_to_cpu{.precisions = {Element::f32}, .may_use_cpu = true};

// Its pads may hold whole windows.
Window random_window(Random& random, int rank) {
  Window window;
  while (window.rank() < rank) {
    const int64_t taps = random.between(1, rank == 3 ? 2 : 4);
    window.kernel.push_back(taps);
    window.strides.push_back(random.one_of({1, 1, 2, 3}));
    window.dilations.push_back(random.one_of({1, 1, 2}));
    for (Extents* pads : {&window.pads_before, &window.pads_after}) pads->push_back(random.between(0, taps));
  }
  return window;
}

// The last is up to `widest` more than the window needs.
Extents random_sizes(Random& random, const Window& window, int64_t widest) {
  Extents sizes;
  for (int axis = 0; axis < window.rank(); ++axis) {
    sizes.push_back(window.span(axis) + random.between(0, axis + 1 == window.rank() ? widest : 4));
  }
  return sizes;
}

Extents outputs_of(const Window& window, const Extents& sizes) {
  return spatial(window.output_shape({Element::f32, Shape(joined({1, 1}, sizes))}, 1).extents());
}

Value constant_or_not(Builder& b, Random& random, const Extents& extents) {
  return random.chance(0.6) ? b.weights(extents) : scattered_input(b, random, extents);
}

Value random_deform_conv(Builder& b, Random& random, int64_t groups, int64_t channels, int64_t filters) {
  const int64_t offset_groups = random.one_of({1, 1, 2, 3});
  const DeformConv op{random_window(random, 2), groups, channels % offset_groups == 0 ? offset_groups : 1,
                      random.chance(0.5)};
  const Extents sizes = random_sizes(random, op.window, 20);
  const int64_t batch = random.between(1, 2);
  const auto by_tap = [&](int64_t entries) {
    const Extents leading{batch, op.offset_groups * count_of(op.window.kernel) * entries};
    return scattered_input(b, random, joined(leading, outputs_of(op.window, sizes)));
  };
  Values inputs{scattered_input(b, random, joined({batch, channels}, sizes)),
                constant_or_not(b, random, joined({filters, channels / groups}, op.window.kernel)), by_tap(2) * 4};
  if (op.masked) inputs.push_back(by_tap(1));
  return random_epilogue(b, random, emit(op, inputs), 1);
}

TEST_CASE("Im2Col of any layout matches the reference") {
  for_seeds(12, [](Random& random) {
    check_kernel({}, [&](Builder& b) {
      const Window window = random_window(random, static_cast<int>(random.between(1, 3)));
      const auto list = [](const Extents& values) { return std::vector(values.begin(), values.end()); };
      const Value x = scattered_input(b, random, joined({2, 3}, random_sizes(random, window, 20)));
      const Value taps = b.call("ai.sprat.Im2Col", {relu(x)},
                                {{"kernel_shape", list(window.kernel)},
                                 {"strides", list(window.strides)},
                                 {"dilations", list(window.dilations)},
                                 {"pads", list(joined(window.pads_before, window.pads_after))},
                                 {"pad_value", 2.0F}});
      return random.chance(0.5) ? taps : taps * 3;
    });
  });
}

TEST_CASE("Col2Im matches the reference") {
  const auto fold = [](Builder& b, Random& random, const Window& window, const Extents& sizes) {
    const Extents columns{2, 2 * count_of(window.kernel), count_of(outputs_of(window, sizes))};
    return emit(Col2Im{window}, {scattered_input(b, random, columns), b.list(sizes), b.list(window.kernel)});
  };
  for_seeds(30, [&](Random& random) {
    const Window window = random_window(random, static_cast<int>(random.between(1, 3)));
    const bool has_bands = window.rank() == 2 && random.chance(0.3);
    const Extents sizes = has_bands ? Extents{70, 300} : random_sizes(random, window, 70);
    check_kernel({.kernel = "col2im", .gpu = left_to_cpu}, [&](Builder& b) { return fold(b, random, window, sizes); });
  });
  for_seeds(4, [&](Random& random) {
    const Window patches{{3, 5}, {3, 5}, {1, 1}, {0, 0}, {0, 0}};
    check_kernel({.kernel = "copy", .gpu = left_to_cpu}, [&](Builder& b) { return fold(b, random, patches, {6, 35}); });
  });
}

TEST_CASE("LocalConv matches the reference") {
  for_seeds(30, [](Random& random) {
    check_kernel({.kernel = "local conv", .widest_tiles = true, .gpu = left_to_cpu}, [&](Builder& b) {
      const Window window = random_window(random, 2);
      const Extents sizes = random_sizes(random, window, 12);
      const int64_t groups = random.between(1, 3);
      const int64_t depth = random.between(1, 12);
      Extents weights{groups};
      for (const int64_t size : outputs_of(window, sizes)) {
        int64_t tiles = random.between(1, size);
        while (size % tiles != 0) ++tiles;
        weights.push_back(tiles);
      }
      weights.insert(weights.end(), {depth, window.kernel[0], window.kernel[1], random.between(1, 30)});
      const Value x = scattered_input(b, random, joined({random.between(1, 3), groups * depth}, sizes));
      return random_epilogue(b, random, emit(LocalConv{window}, {x, constant_or_not(b, random, weights)}), 1);
    });
  });
}

TEST_CASE("Dilation2D matches the reference") {
  for_seeds(40, [](Random& random) {
    check_kernel({.kernel = "dilation", .gpu = {.kernel = "dilation"}}, [&](Builder& b) {
      const Window window = random_window(random, 2);
      const int64_t channels = random.one_of({1, 3, 8, 12, 37, 72});
      const Extents extents = joined({2, channels}, random_sizes(random, window, channels > 12 ? 12 : 80));
      const Value x = random.chance(0.4) ? transpose(b.input({2, extents[2], extents[3], channels}), {0, 3, 1, 2})
                                         : scattered_input(b, random, extents);
      return emit(Dilation{window, -100}, {x, constant_or_not(b, random, joined({channels}, window.kernel))});
    });
  });
}

TEST_CASE("Dilation2D needs no memory for vast pads") {
  constexpr int64_t vast = 1 << 30;
  check_kernel({.kernel = "dilation", .gpu = left_to_cpu}, [](Builder& b) {
    const Window window{{1, 2}, {1, 1}, {1, vast}, {0, vast}, {0, 0}};
    return emit(Dilation{window}, {b.input({1, 1, 3, 20}), b.weights({1, 1, 2})});
  });
}

TEST_CASE("DeformConv matches the reference") {
  for_seeds(40, [](Random& random) {
    check_kernel({.kernel = "deform conv", .widest_tiles = true, .gpu = {.kernel = "sample taps"}}, [&](Builder& b) {
      const int64_t groups = random.one_of({1, 1, 2, 3});
      return random_deform_conv(b, random, groups, groups * random.one_of({1, 2, 6, 8, 18}),
                                groups * random.between(1, 30));
    });
  });
}

TEST_CASE("DeformConv with paired products, or with no channels, matches the reference") {
  for_seeds(6, [](Random& random) {
    check_kernel({.kernel = "deform conv", .tolerance = 1e-4},
                 [&](Builder& b) { return random_deform_conv(b, random, 1, random.one_of({0, 48, 48}), 168); });
  });
}

TEST_CASE("DeformConv reads nothing for offsets that are not finite") {
  const auto input = [](const Fact& fact) {
    const Tensor tensor = Random(1).tensor(fact.shape.extents());
    const std::array<float, 5> odd{NAN, INFINITY, -INFINITY, 3e9F, -3e9F};
    for (size_t i = 0; fact.shape[1] == 2 && i < odd.size(); ++i) tensor.set(static_cast<int64_t>(11 * i), odd[i]);
    return tensor;
  };
  check_kernel({.kernel = "deform conv", .input = input}, [](Builder& b) {
    return emit(DeformConv{square_window(1)}, {b.input({1, 4, 5, 5}), b.weights({3, 4, 1, 1}), b.input({1, 2, 5, 5})});
  });
}

TEST_CASE("a chain does not overwrite what DeformConv still samples") {
  check_kernel({.kernel = "deform conv"}, [](Builder& b) {
    const Window point = square_window(1);
    const Value x = relu(transpose(b.input({1, 200, 30, 8}), {0, 3, 1, 2}));
    const Value inner = emit(DeformConv{point}, {x, b.weights({8, 8, 1, 1}), b.input({1, 2, 200, 30}) * 64});
    return emit(Conv{point}, {relu(inner), b.weights({8, 8, 1, 1})}) + x;
  });
}

TEST_CASE("FakeQuant keeps its ties in an epilogue") {
  // Halves of the scale, and their neighbours.
  const auto input = [](const Fact& fact) {
    const Tensor tensor(Element::f32, fact.shape.extents());
    for (int64_t i = 0; i < tensor.count(); ++i) {
      const int64_t halves = i / 3 - 300;
      const float tie = static_cast<float>(halves) / 2 * 0.3F;
      tensor.set(i, std::nextafter(tie, tie + static_cast<float>(i % 3 - 1)));
    }
    return tensor;
  };
  const Recipe recipe = [](Builder& b) {
    const Value one = b.graph().constant(Tensor::of<float>({1, 1, 1, 1}, {1}));
    const Value same = emit(Conv{square_window(1)}, {b.input({1, 1, 30, 60}), one});
    return b.call("ai.sprat.FakeQuant", {same, b.number(0.3), b.number(3)}, {{"qmin", -128}, {"qmax", 127}});
  };
  CHECK(optimized(recipe) == "Conv+DivRound+Add+Clamp+Add+Mul");
  check_kernel({.tolerance = 0, .input = input, .gpu = {.precisions = {Element::f32}}}, recipe);
}

}  // namespace
}  // namespace sprat::test
