// The kernels of a convolution's gradients.
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "backends/layout.hpp"
#include "ops/gradients/conv.hpp"
#include "ops/movement/movement.hpp"
#include "ops/shape_rules.hpp"
#include "tests/backends/harness.hpp"

namespace sprat::test {
namespace {

struct Layer {
  Extents x;
  int64_t filters;
  Window window;
  int64_t groups = 1;

  Extents weights() const { return joined({filters, x[1] / groups}, window.kernel); }
  Extents y() const { return window.output_shape({.shape = Shape(x)}, filters).extents(); }
};

// `filters` and `channels` are those of a group.
Layer random_layer(Random& random, int64_t groups, int64_t filters, int64_t channels) {
  Layer layer{{random.between(1, 3), groups * channels}, groups * filters, {}, groups};
  Window& window = layer.window;
  const int64_t rank = random.between(1, 3);
  const bool is_pointwise = random.chance(0.2);
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t taps = is_pointwise ? 1 : random.between(1, rank == 3 ? 2 : 4);
    window.kernel.push_back(taps);
    window.strides.push_back(is_pointwise ? 1 : random.one_of({1, 1, 2, 2, 3}));
    window.dilations.push_back(random.one_of({1, 1, 2}));
    window.pads_before.push_back(is_pointwise ? 0 : random.between(0, taps));
    window.pads_after.push_back(random.between(0, taps - 1));
    layer.x.push_back(window.span(axis) + random.between(0, axis < rank - 1 ? 4 : rank == 1 ? 500 : 40));
  }
  if (random.chance(0.2)) window.padding = Window::Padding::same_upper;
  return layer;
}

Layer square_3x3(const Extents& x, int64_t filters, const Extents& pads_before = {1, 1}) {
  return {x, filters, {{3, 3}, {1, 1}, {1, 1}, pads_before, {1, 1}}};
}

Value input_gradient(Builder& b, Random& random, const Layer& layer, Element element = Element::f32) {
  const Value dy = scattered_input(b, random, layer.y(), element);
  const Value weights = scattered_input(b, random, layer.weights(), element);
  return emit(ConvGradInput{layer.window, layer.groups}, {dy, weights, b.list(layer.x)});
}

Value weight_gradient(Builder& b, Random& random, const Layer& layer) {
  const Value x = scattered_input(b, random, layer.x);
  const Value dy = scattered_input(b, random, layer.y());
  return emit(ConvGradWeight{layer.window, layer.groups}, {x, dy, b.list(layer.weights())});
}

// Checks both gradients of layers whose groups have this many filters.
void check_gradients(const std::string& algorithm, int64_t least_filters, int64_t most_filters, int64_t most_channels) {
  for_seeds(30, [&](Random& random) {
    const Layer layer = random_layer(random, random.between(1, 3), random.between(least_filters, most_filters),
                                     random.between(1, most_channels));
    // One whose operands happen to lie channels last may go by phases.
    const bool may_be_phased = layer.x[1] / layer.groups >= 8;
    check_kernel({.kernel = may_be_phased ? "" : algorithm + " input gradient", .widest_tiles = true},
                 [&](Builder& b) { return input_gradient(b, random, layer); });
    // A pointwise layer may exchange its channels and filters, and so its algorithm.
    const bool may_exchange = layer.groups == 1 && count_of(layer.window.kernel) == 1;
    check_kernel(
        {.kernel = (may_exchange ? "" : algorithm) + " weight gradient", .tolerance = 1e-4, .widest_tiles = true},
        [&](Builder& b) { return weight_gradient(b, random, layer); });
  });
}

TEST_CASE("a convolution's gradients as products match the reference") { check_gradients("unfolded", 9, 27, 9); }

TEST_CASE("a convolution's gradients plane by plane match the reference") { check_gradients("planewise", 1, 3, 2); }

TEST_CASE("a convolution's gradients with channels last match the reference") {
  for_seeds(40, [](Random& random) {
    const bool is_depthwise = random.chance(0.5);
    const Layer layer = is_depthwise
                            ? random_layer(random, random.between(8, 90), 1, 1)
                            : random_layer(random, random.between(1, 2), random.between(9, 20), random.between(9, 36));
    if (count_of(spatial(layer.y())) == 1 || (is_depthwise && layer.window.rank() == 3)) return;
    const auto image = [](Builder& b, const Extents& extents) {
      const int rank = extents.rank();
      const Value stored = b.input(Shape(Strided::dense(extents).permuted(channels_last(rank)).extents));
      return transpose(stored, joined({0, rank - 1}, between(all_axes(rank), 1, rank - 1)));
    };
    const char* by_channels = count_of(layer.window.strides) == 1 ? "depthwise" : "pixelwise";
    check_cpu_kernel({.kernel = is_depthwise ? by_channels : "transposed conv", .widest_tiles = !is_depthwise},
                     [&](Builder& b) {
                       const Value dy = image(b, layer.y());
                       return emit(ConvGradInput{layer.window, layer.groups},
                                   {dy, scattered_input(b, random, layer.weights()), b.list(layer.x)});
                     });
    check_cpu_kernel(
        {.kernel = is_depthwise ? "pixelwise" : "unfolded", .tolerance = 1e-4, .widest_tiles = true}, [&](Builder& b) {
          const Value x = image(b, layer.x);
          return emit(ConvGradWeight{layer.window, layer.groups}, {x, image(b, layer.y()), b.list(layer.weights())});
        });
  });
}

TEST_CASE("a convolution's gradients take many channels in blocks") {
  Random random(1);
  const Layer pointwise{{5, 110, 5, 7}, 130, square_window(1)};
  const Layer strided{{2, 25, 9, 9}, 12, {{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}}};
  for (const Layer& layer : {pointwise, strided}) {
    check_cpu_kernel({.kernel = "unfolded"}, [&](Builder& b) { return input_gradient(b, random, layer); });
    check_cpu_kernel({.kernel = "unfolded"}, [&](Builder& b) { return weight_gradient(b, random, layer); });
  }
}

TEST_CASE("the gradient of a convolution's weights stays accurate over long sums") {
  const auto positive = [](const Fact& fact) {
    return Random(fact.shape[1].value()).tensor(fact.shape.extents(), 0, 1);
  };
  for (const int64_t filters : {2, 9}) {
    check_cpu_kernel({.kernel = "weight gradient", .tolerance = 1e-6, .input = positive}, [&](Builder& b) {
      Random random(0);
      return weight_gradient(b, random, {{4, 1, 200, 250}, filters, square_window(2)});
    });
  }
}

TEST_CASE("the gradient of a convolution's weights is zero for an empty batch") {
  check_gpu_kernel({}, [](Builder& b) {
    return emit(ConvGradWeight{square_window(1)}, {b.input({0, 2, 4, 4}), b.input({0, 3, 2, 2}), b.list({3, 2, 3, 3})});
  });
}

TEST_CASE("the gradient of a convolution's input matches the reference for integers") {
  const auto wide = [](const Fact& fact) { return Random(1).tensor(fact.shape.extents(), -1e6, 1e6, Element::i32); };
  for_seeds(10, [&](Random& random) {
    const Layer layer = random_layer(random, random.between(1, 2), random.between(1, 5), random.between(1, 3));
    check_cpu_kernel({.kernel = "integer input gradient", .tolerance = 0, .input = wide},
                     [&](Builder& b) { return input_gradient(b, random, layer, Element::i32); });
  });
}

TEST_CASE("a convolution's gradients by Winograd's algorithm match the reference") {
  for_seeds(3, [](Random& random) {
    const Layer layer = square_3x3({3, random.between(37, 45), random.between(23, 28), random.between(27, 32)},
                                   random.between(41, 48), {random.between(0, 3), random.between(0, 1)});
    check_cpu_kernel({.kernel = "winograd input gradient", .tolerance = 1e-4, .widest_tiles = true},
                     [&](Builder& b) { return input_gradient(b, random, layer); });
    check_cpu_kernel({.kernel = "winograd weight gradient", .tolerance = 5e-4, .widest_tiles = true},
                     [&](Builder& b) { return weight_gradient(b, random, layer); });
  });
}

TEST_CASE("the gradient of weights over many tiles is summed in bands") {
  const Layer layer = square_3x3({4, 37, 40, 41}, 48);
  Random random(1);
  check_cpu_kernel({.kernel = "winograd weight gradient", .tolerance = 4e-4},
                   [&](Builder& b) { return weight_gradient(b, random, layer); });
}

TEST_CASE("a convolution's gradients avoid Winograd's algorithm in runs that it would spoil") {
  const Layer layer = square_3x3({1, 40, 28, 28}, 48);
  const auto check_both = [&](double tolerance, const std::function<Tensor(const Fact&)>& input) {
    const Trial trial{.kernel = "winograd", .tolerance = tolerance, .input = input};
    const Window& window = layer.window;
    check_cpu_kernel(trial, [&](Builder& b) {
      return emit(ConvGradInput{window}, {b.input(Shape(layer.y())), b.input(Shape(layer.weights())), b.list(layer.x)});
    });
    check_cpu_kernel(trial, [&](Builder& b) {
      return emit(ConvGradWeight{window},
                  {b.input(Shape(layer.x)), b.input(Shape(layer.y())), b.list(layer.weights())});
    });
  };
  SECTION("integers") {
    check_both(0, [](const Fact& fact) {
      return evaluate(Pointwise{Function::floor}, std::vector{Random(1).tensor(fact.shape.extents(), -50, 50)});
    });
  }
  // Some taps do not read the corner of x, and must not notice it.
  for (const float odd : {1e7F, INFINITY, NAN}) {
    check_both(1e-4, [&](const Fact& fact) {
      const Tensor values = Random(1).tensor(fact.shape.extents());
      if (fact.shape == Shape(layer.x)) values.set(0, odd);
      if (fact.shape == Shape(layer.weights())) values.set(4, odd);
      return values;
    });
  }
}

TEST_CASE("a transposed convolution of stride 1 by constant weights is a plain one") {
  const Window window{{3, 3}, {1, 1}, {1, 1}, {1, 0}, {2, 1}};
  check_kernel({.kernel = "conv"}, [&](Builder& b) {
    const ConvTranspose op{window, 2, {0, 0}};
    return relu(emit(op, {b.input({2, 6, 5, 4}), b.weights({6, 5, 3, 3})}));
  });
  check_cpu_kernel({.kernel = "winograd", .tolerance = 5e-5}, [&](Builder& b) {
    const ConvTranspose op{window, 1, {0, 0}};
    return emit(op, {b.input({1, 32, 28, 28}), b.weights({32, 32, 3, 3})});
  });
}

}  // namespace
}  // namespace sprat::test
