#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "backends/cpu/has_onednn.hpp"
#include "backends/executor.hpp"
#include "ops/movement/movement.hpp"
#include "ops/reductions/normalize.hpp"
#include "ops/windows/blocked.hpp"
#include "ops/windows/pool.hpp"
#include "tests/backends/geometry.hpp"
#include "tests/backends/harness.hpp"

namespace sprat::test {
namespace {

Value filters(Builder& b, Random& random, int64_t first, int64_t second, const Window& window, double constant_share) {
  Extents extents{first, second};
  extents.insert(extents.end(), window.kernel.begin(), window.kernel.end());
  return random.chance(constant_share) ? b.weights(extents) : scattered_input(b, random, extents);
}

Value random_conv(Builder& b, Random& random, int rank) {
  const int64_t groups = random.one_of({1, 1, 2, 3});
  const int64_t depth = random.between(1, random.one_of({4, 20}));
  const int64_t least_filters = depth == 1 ? 9 : 2;  // Fewer would go to the depthwise kernel.
  const auto [window, input] = random_geometry(random, rank, groups * depth, 12);
  const Value weights = filters(b, random, groups * random.between(least_filters, 40), depth, window, 0.8);
  return random_epilogue(b, random, emit(Conv{window, groups}, {scattered_input(b, random, input), weights}), 1);
}

Value padded_3x3(Value x, Value weights) {
  Window window = square_window(3);
  window.pads_before = window.pads_after = {1, 1};
  return emit(Conv{window}, {x, weights});
}

TEST_CASE("convolutions match the reference") {
  for_seeds(60, [](Random& random) {
    check_kernel({.kernel = "conv", .widest_tiles = true},
                 [&](Builder& b) { return random_conv(b, random, static_cast<int>(random.between(1, 2))); });
  });
}

TEST_CASE("convolutions of mostly zeros match the reference") {
  for_seeds(6, [](Random& random) {
    check_kernel({.kernel = "conv", .widest_tiles = true}, [&](Builder& b) {
      const int64_t channels = random.between(16, 100);
      const Value x = relu(b.input({1, channels, 3, 3}) + -0.7);
      return padded_3x3(x, b.weights({random.between(100, 300), channels, 3, 3}));
    });
  });
}

TEST_CASE("paired convolutions match the reference") {
  for_seeds(8, [](Random& random) {
    check_kernel({.kernel = "conv", .tolerance = 1e-4}, [&](Builder& b) {
      const auto [window, input] = random_geometry(random, 2, 8 * random.between(3, 7), 10);
      const Value weights = filters(b, random, random.between(160, 180), input[1], window, 1);
      return random_epilogue(b, random, emit(Conv{window}, {scattered_input(b, random, input), weights}), 1);
    });
  });
}

TEST_CASE("convolutions that read mostly pads match the reference") {
  for_seeds(8, [](Random& random) {
    check_cpu_kernel({.kernel = "conv", .tolerance = 1e-4}, [&](Builder& b) {
      const int64_t channels = random.one_of({24, 256});
      const int64_t dilation = random.between(1, 8);
      Window window = square_window(3);
      window.dilations = window.pads_before = window.pads_after = {dilation, dilation};
      const Value weights = filters(b, random, random.between(96, 130), channels, window, 1);
      return random_epilogue(b, random, emit(Conv{window}, {b.input({1, channels, 6, 7}), weights}), 1);
    });
  });
}

TEST_CASE("chains of convolutions match the reference") {
  for_seeds(12, [](Random& random) {
    check_kernel({.kernel = "depthwise > conv", .tolerance = 1e-4}, [&](Builder& b) {
      auto [window, input] = random_geometry(random, 2, 8, 20);
      input[2] += 150;
      input[3] += 20;
      const Value x = apply(Function::abs, transpose(b.input({input[0], input[2], input[3], 8}), {0, 3, 1, 2}));
      const Window point = square_window(1);
      const Value expanded = relu(emit(Conv{point}, {x, b.weights({24, 8, 1, 1})}));
      const Value filtered = emit(Conv{window, 24}, {expanded, filters(b, random, 24, 1, window, 1)});
      const Value projected = emit(Conv{point}, {apply(Function::tanh, filtered), b.weights({8, 24, 1, 1})});
      return projected.shape() == x.shape() ? projected + x : projected;
    });
  });
}

TEST_CASE("chains through a pool match the reference") {
  for_seeds(8, [](Random& random) {
    check_cpu_kernel({.kernel = "conv > pool > conv"}, [&](Builder& b) {
      Window window = square_window(random.between(2, 3));
      window.strides = Extents(2, random.between(1, 2));
      window.pads_before = window.pads_after = Extents(2, random.between(0, 1));
      const auto mixed = [&](Value x) {
        return emit(Conv{square_window(1)}, {x, b.weights({24, x.shape()[1].value(), 1, 1})});
      };
      const Value x = mixed(b.input({random.between(1, 2), 8, random.between(60, 70), random.between(40, 50)}));
      return mixed(emit(Pool{random.one_of({Pool::Kind::max, Pool::Kind::average}), window}, {x}));
    });
  });
}

TEST_CASE("a chain does not overwrite the input that its first step still reads") {
  check_kernel({.kernel = "conv > conv"}, [](Builder& b) {
    const Value x = apply(Function::abs, transpose(b.input({1, 200, 30, 8}), {0, 3, 1, 2}));
    const Conv vertical{{{3, 1}, {1, 1}, {1, 1}, {1, 0}, {1, 0}}};
    const Value inner = relu(emit(vertical, {x, b.weights({8, 8, 3, 1})}));
    return emit(vertical, {inner, b.weights({8, 8, 3, 1})}) + x;
  });
}

TEST_CASE("3-D convolutions match the reference") {
  for_seeds(16, [](Random& random) {
    check_kernel({.kernel = "conv", .widest_tiles = true}, [&](Builder& b) { return random_conv(b, random, 3); });
  });
}

TEST_CASE("depthwise 3-D convolutions match the reference") {
  for_seeds(3, [](Random& random) {
    check_kernel({.kernel = cpu::has_onednn ? "onednn" : "conv"}, [&](Builder& b) {
      const auto [window, input] = random_geometry(random, 3, 5, 6);
      return emit(Conv{window, 5}, {b.input(Shape(input)), filters(b, random, 5, 1, window, 0.7)});
    });
  });
}

TEST_CASE("Winograd's algorithm on signals matches the reference") {
  for_seeds(12, [](Random& random) {
    const auto input = [odd = random.one_of({1e7F, INFINITY})](const Fact& fact) {
      const Tensor signal = Random(1).tensor(fact.shape.extents());
      if (signal.count() > 10000) signal.set(5000, odd);
      return signal;
    };
    check_kernel({.kernel = "winograd", .tolerance = 1e-4, .input = input, .widest_tiles = true}, [&](Builder& b) {
      const Window window{{random.between(3, 11)}, {1}, {random.between(1, 3)}, {random.between(0, 4)}, {2}};
      const Value x = b.input({random.between(1, 2), random.between(50, 60), random.between(600, 620)});
      const Value y = emit(Conv{window}, {x, filters(b, random, 45, x.shape()[1].value(), window, 1)});
      return apply(Function::abs, y + b.input(y.shape()));
    });
  });
}

TEST_CASE("Winograd's algorithm on the slices of a volume matches the reference") {
  const auto with_odd_voxel = [](const Fact& fact) {
    const Tensor volume = Random(1).tensor(fact.shape.extents());
    if (volume.count() > 10000) volume.set(5000, 1e7);
    return volume;
  };
  for_seeds(4, [&](Random& random) {
    check_kernel({.kernel = "winograd", .tolerance = 1e-4, .input = with_odd_voxel}, [&](Builder& b) {
      const Window window{{random.between(2, 3), 3, 3}, {random.between(1, 2), 1, 1}, {1, 1, 1}, {2, 1, 0}, {1, 1, 1}};
      const Value x = b.input({1, random.one_of({8, 11}), 18, 12, 12});
      return relu(emit(Conv{window}, {x, filters(b, random, 8, x.shape()[1].value(), window, 1)}));
    });
  });
}

TEST_CASE("instance norms of channels-last images match the reference") {
  for_seeds(10, [](Random& random) {
    check_kernel({.kernel = "channel norm", .tolerance = 2e-4}, [&](Builder& b) {
      const int64_t channels = random.one_of({2, 8, 13, 70});
      const Value x = transpose(b.input({2, random.between(3, 40), random.between(3, 40), channels}), {0, 3, 1, 2});
      const Value y =
          b.call("InstanceNormalization", {apply(Function::abs, x + 64), b.weights({channels}), b.weights({channels})});
      return random_epilogue(b, random, y, 1);
    });
  });
}

TEST_CASE("group norms of channels-last images match the reference") {
  for_seeds(10, [](Random& random) {
    check_cpu_kernel({.kernel = "channel norm", .tolerance = 2e-4}, [&](Builder& b) {
      const int64_t groups = random.one_of({1, 3, 8});
      const int64_t members = random.one_of({2, 5, 16});
      const Value x = b.input({2, random.between(3, 30), random.between(3, 30), groups, members});
      const Value y = emit(Normalize{2, 1e-5F}, {transpose(x + 64, {0, 3, 4, 1, 2})});
      return y * b.weights({groups, members, 1, 1}) + b.weights({groups, 1, 1, 1});
    });
  });
}

TEST_CASE("a convolution of pads alone gives its bias") {
  for (const int64_t groups : {1, 8}) {
    check_cpu_kernel({}, [&](Builder& b) {
      Window window = square_window(2);
      window.pads_before = window.pads_after = {1, 1};
      return emit(Conv{window, groups}, {b.input({1, 8, 5, 0}), b.weights({8, 8 / groups, 2, 2})}) +
             b.weights({8, 1, 1});
    });
  }
}

TEST_CASE("depthwise convolutions match the reference") {
  for_seeds(80, [](Random& random) {
    check_kernel({.kernel = "depthwise"}, [&](Builder& b) {
      const int64_t channels = random.between(2, 40);
      const auto [window, input] = random_geometry(random, static_cast<int>(random.between(1, 2)), channels, 30);
      const Value weights = filters(b, random, channels, 1, window, 1);
      return random_epilogue(b, random, emit(Conv{window, channels}, {scattered_input(b, random, input), weights}), 1);
    });
  });
}

TEST_CASE("depthwise convolutions with varying weights, or several filters a channel, match the reference") {
  for_seeds(30, [](Random& random) {
    check_cpu_kernel({.kernel = "depthwise"}, [&](Builder& b) {
      const int64_t channels = random.between(2, 20);
      const auto [window, input] = random_geometry(random, static_cast<int>(random.between(1, 2)), channels, 30);
      const Value weights = filters(b, random, channels * random.one_of({1, 2, 3, 8}), 1, window, 0.5);
      return random_epilogue(b, random, emit(Conv{window, channels}, {scattered_input(b, random, input), weights}), 1);
    });
  });
}

TEST_CASE("transposed convolutions match the reference") {
  for_seeds(20, [](Random& random) {
    check_kernel({}, [&](Builder& b) {
      const int64_t groups = random.between(1, 2);
      const int rank = static_cast<int>(random.between(1, 3));
      const auto [window, input] = random_geometry(random, rank, groups * random.between(1, 9), 5);
      const Value weights = filters(b, random, input[1], random.between(1, 9), window, 0.7);
      const ConvTranspose op{window, groups, Extents(rank, 0), {}};
      return random_epilogue(b, random, emit(op, {scattered_input(b, random, input), weights}), 1);
    });
  });
}

TEST_CASE("transposed convolutions by phases match the reference") {
  for_seeds(40, [](Random& random) {
    check_kernel({.kernel = "transposed conv", .widest_tiles = true}, [&](Builder& b) {
      const int64_t groups = random.between(1, 2);
      const int rank = static_cast<int>(random.between(1, 3));
      auto [window, input] = random_geometry(random, rank, groups * random.between(1, 9), rank == 1 ? 300 : 9);
      ConvTranspose op{window, groups, Extents(rank, 0), {}};
      op.output_padding[0] = 1;
      if (random.chance(0.3)) op.window.padding = Window::Padding::same_lower;
      const Value weights = filters(b, random, input[1], random.between(2, 12), window, 1);
      return apply(Function::abs,
                   random_epilogue(b, random, emit(op, {scattered_input(b, random, input), weights}), 1));
    });
  });
}

TEST_CASE("transposed convolutions that tile their output match the reference") {
  for_seeds(15, [](Random& random) {
    check_kernel({.widest_tiles = true}, [&](Builder& b) {
      const int rank = static_cast<int>(random.between(1, 3));
      auto [window, input] = random_geometry(random, rank, random.between(1, 20), 15);
      const Extents zeros(rank, 0);
      window = {window.strides, window.strides, Extents(rank, 1), zeros, zeros};
      const ConvTranspose op{window, 1, zeros, {}};
      const Value weights = filters(b, random, input[1], random.between(1, 20), window, 1);
      return random_epilogue(b, random, emit(op, {scattered_input(b, random, input), weights}), 1);
    });
  });
}

TEST_CASE("Winograd's algorithm matches the reference") {
  for_seeds(8, [](Random& random) {
    check_kernel({.kernel = "winograd", .tolerance = 5e-5, .widest_tiles = true}, [&](Builder& b) {
      const Extents input{random.between(1, 2), random.between(30, 45), random.between(21, 26), random.between(25, 30)};
      Window window = square_window(3);
      window.pads_before = {random.between(0, 2), random.between(0, 1)};
      window.pads_after = {random.between(0, 1), random.between(0, 2)};
      const Value weights = filters(b, random, random.between(30, 50), input[1], window, 1);
      return random_epilogue(b, random, emit(Conv{window}, {scattered_input(b, random, input), weights}), 1);
    });
  });
}

TEST_CASE("Winograd's algorithm on dilated filters matches the reference") {
  const auto with_outlier = [](const Fact& fact) {
    const Tensor image = Random(1).tensor(fact.shape.extents());
    if (image.count() > 5000) image.set(4000, 1e3F);  // Its tiles are convolved plainly.
    return image;
  };
  for_seeds(6, [&](Random& random) {
    check_cpu_kernel({.kernel = "winograd", .tolerance = 5e-5, .input = with_outlier}, [&](Builder& b) {
      const Extents input{random.between(1, 2), random.between(40, 48), random.between(33, 38), random.between(33, 38)};
      const int64_t dilation = random.between(2, 3);
      Window window = square_window(3);
      window.dilations = {dilation, dilation};
      window.pads_before = {random.between(0, 4), dilation};
      window.pads_after = {dilation, random.between(0, 4)};
      const Value weights = filters(b, random, random.between(44, 64), input[1], window, 1);
      return random_epilogue(b, random, emit(Conv{window}, {scattered_input(b, random, input), weights}), 1);
    });
  });
}

TEST_CASE("Winograd's algorithm keeps an odd pixel out of the windows that do not hold it") {
  for (const float odd : {1e7F, INFINITY, NAN}) {
    const auto input = [&](const Fact& fact) {
      const Tensor image = Random(1).tensor(fact.shape.extents());
      for (const int64_t pixel : {0, 100, 331, 28 * 28 - 1}) image.set(pixel, odd);
      return image;
    };
    check_kernel({.kernel = "winograd", .tolerance = 5e-5, .input = input},
                 [](Builder& b) { return padded_3x3(b.input({1, 32, 28, 28}), b.weights({32, 32, 3, 3})); });
  }
}

TEST_CASE("results that must be exact avoid Winograd's algorithm") {
  SECTION("filters of integers") {
    const auto input = [](const Fact& fact) {
      return evaluate(Pointwise{Function::floor}, std::vector{Random(1).tensor(fact.shape.extents(), 0, 255)});
    };
    check_kernel({.kernel = "conv", .tolerance = 0, .input = input}, [](Builder& b) {
      return padded_3x3(b.input({1, 32, 28, 28}), apply(Function::floor, b.weights({32, 32, 3, 3}) * 50));
    });
  }
  SECTION("a result that is rounded") {
    check_kernel({.kernel = "conv", .tolerance = 1}, [](Builder& b) {
      const Value y = padded_3x3(b.input({1, 32, 28, 28}), b.weights({32, 32, 3, 3}));
      return apply(Function::floor, transpose(y, {0, 2, 3, 1}));
    });
  }
}

TEST_CASE("pools match the reference") {
  for_seeds(60, [](Random& random) {
    check_kernel({.kernel = "pool"}, [&](Builder& b) {
      auto [window, input] = random_geometry(random, static_cast<int>(random.between(1, 2)), random.between(1, 40), 12);
      window.round_up = random.chance(0.3);
      const auto kind = random.one_of({Pool::Kind::max, Pool::Kind::average, Pool::Kind::average_with_pads});
      // The root of a negative number puts NaN into a few windows.
      return emit(Pool{kind, window}, {apply(Function::sqrt, scattered_input(b, random, input) + 0.99)});
    });
  });
}

ImageLayout random_blocks(Random& random) {
  return random.one_of({ImageLayout::nchw, ImageLayout::nchw4, ImageLayout::nc1hwc0});
}

TEST_CASE("blocked convolutions match the reference") {
  for_seeds(60, [](Random& random) {
    check_cpu_kernel({.kernel = "blocked conv", .widest_tiles = true, .layout = random_blocks(random)},
                     [&](Builder& b) { return random_conv(b, random, 2); });
  });
}

TEST_CASE("threads that share a blocked convolution's filters share whole blocks") {
  for_seeds(6, [](Random& random) {
    check_cpu_kernel(
        {.kernel = "blocked conv", .widest_tiles = true, .layout = random_blocks(random)}, [&](Builder& b) {
          const Value y = padded_3x3(b.input({1, 48, 4, 5}), b.weights({random.between(90, 170), 48, 3, 3}));
          return random_epilogue(b, random, y, 1);
        });
  });
}

TEST_CASE("blocked depthwise convolutions match the reference") {
  for_seeds(60, [](Random& random) {
    check_cpu_kernel({.kernel = "blocked depthwise", .layout = random_blocks(random)}, [&](Builder& b) {
      const int64_t channels = random.between(2, 36);
      auto [window, input] = random_geometry(random, 2, channels, 40);
      input[2] += random.one_of({0, 30});
      const Value weights = filters(b, random, channels, 1, window, 1);
      return random_epilogue(b, random, emit(Conv{window, channels}, {scattered_input(b, random, input), weights}), 1);
    });
  });
}

TEST_CASE("convolutions in blocks of any size have zeros in their spare lanes, whatever the input's hold") {
  for_seeds(24, [](Random& random) {
    check_cpu_kernel({.kernel = "blocked"}, [&](Builder& b) {
      const int64_t lanes = random.one_of({3, 8, 32});
      const int64_t channels = random.between(2, 40);
      const bool is_depthwise = random.chance(0.5);
      const auto [window, input] = random_geometry(random, 2, channels, 9);
      const Value x = scattered_input(b, random, {input[0], divide_up(channels, lanes), input[2], input[3], lanes});
      const Value weights =
          is_depthwise ? filters(b, random, channels, 1, window, 1) : filters(b, random, 13, channels, window, 0.5);
      return emit(BlockedConv{{window, is_depthwise ? channels : 1}}, {x, weights});
    });
  });
}

TEST_CASE("blocked pools match the reference") {
  for_seeds(30, [](Random& random) {
    check_cpu_kernel({.kernel = "pool", .layout = random_blocks(random)}, [&](Builder& b) {
      const auto [window, input] = random_geometry(random, 2, random.between(1, 36), 12);
      const auto kind = random.one_of({Pool::Kind::max, Pool::Kind::average, Pool::Kind::average_with_pads});
      return emit(Pool{kind, window}, {scattered_input(b, random, input)});
    });
  });
}

}  // namespace
}  // namespace sprat::test
