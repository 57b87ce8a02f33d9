#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/sampling/resize.hpp"
#include "ops/windows/pool.hpp"
#include "runtime/options.hpp"
#include "tests/support/subject.hpp"

namespace sprat::test {
namespace {

int count_in(const std::string& kernels, std::string_view name) {
  int count = 0;
  for (size_t at = kernels.find(name); at != std::string::npos; at = kernels.find(name, at + 1)) ++count;
  return count;
}

Value padded_conv(Builder& b, Value x, int64_t filters, int64_t groups = 1) {
  Window window = square_window(3);
  window.pads_before = window.pads_after = {1, 1};
  const int64_t depth = x.shape()[1].value() / groups;
  return emit(Conv{window, groups}, {x, b.weights({filters, depth, 3, 3})}) * (0.5 / std::sqrt(depth));
}

Value halved(Value x) {
  Window window = square_window(2);
  window.strides = {2, 2};
  return emit(Pool{Pool::Kind::max, window}, {x});
}

Value doubled(Builder& b, Value x) {
  Tensor scales(Element::f32, {4});
  for (int axis = 0; axis < 4; ++axis) scales.set(axis, axis < 2 ? 1.0 : 2.0);
  return emit(Resize{.axes = all_axes(4), .mode = Resize::Mode::linear}, {x, b.graph().constant(scales)});
}

// No number of channels in it fills its blocks.
Value small_network(Builder& b) {
  const Value stem = relu(padded_conv(b, b.input({Dim::symbol("batch"), 3, Dim::symbol("height"), 10}), 22));
  Value y = padded_conv(b, stem, 22, 22) + b.weights({22, 1, 1}) + stem;
  y = y * apply(Function::sigmoid, reduce(Reduce::Kind::mean, y, {2, 3}));
  y = doubled(b, halved(emit(Concat{1}, {y, padded_conv(b, slice(y, 1, 16, 21), 7), stem})));
  // The spare lanes now hold infinities.
  const Value positive =
      apply(Function::abs, padded_conv(b, y, 5)) + b.graph().constant(Random(2).tensor({5, 1, 1}, 1, 2));
  return padded_conv(b, apply(Function::log, positive), 18);
}

Value from_blocks(Value x, bool by_pixels) {
  const Shape& shape = x.shape();
  const Dim channels = shape[1] * shape[4];
  if (!by_pixels) return reshape(transpose(x, {0, 1, 4, 2, 3}), {shape[0], channels, shape[2], shape[3]});
  return transpose(reshape(transpose(x, {0, 2, 3, 1, 4}), {shape[0], shape[2], shape[3], channels}), {0, 3, 1, 2});
}

Value to_blocks(Value x, int64_t lanes, bool by_pixels) {
  const Shape& shape = x.shape();
  const int64_t blocks = shape[1].value() / lanes;
  if (!by_pixels) return transpose(reshape(x, {shape[0], blocks, lanes, shape[2], shape[3]}), {0, 1, 3, 4, 2});
  return transpose(reshape(transpose(x, {0, 2, 3, 1}), {shape[0], shape[2], shape[3], blocks, lanes}), {0, 3, 1, 2, 4});
}

TEST_CASE("a forced layout converts only where its region begins and ends") {
  const ImageLayout layout = GENERATE(ImageLayout::nchw, ImageLayout::nchw4, ImageLayout::nc1hwc0);
  const bool optimize = GENERATE(true, false);
  const Subject subject(small_network, {.threads = 2, .optimize = optimize, .layout = layout});
  for (const Extents& extents : {Extents{1, 3, 8, 10}, Extents{3, 3, 5, 10}}) {
    const std::string kernels = subject.check({Random(1).tensor(extents)});
    INFO(kernels);
    CHECK(count_in(kernels, "convert layout") == (layout == ImageLayout::nchw ? 0 : 2));
    CHECK(count_in(kernels, "blocked conv") == 4);
    CHECK(count_in(kernels, "blocked depthwise") == 1);
    CHECK(count_in(kernels, "reference") == 0);
  }
  CHECK(count_in(subject.check({Tensor(Element::f32, {0, 3, 4, 10})}), "conv") == 0);
}

TEST_CASE("a network stays channels last unless it is told otherwise") {
  const Subject subject(small_network, {.threads = 2, .layout = GENERATE(ImageLayout::automatic, ImageLayout::nhwc)});
  CHECK(count_in(subject.check({Random(1).tensor({1, 3, 8, 10})}), "blocked") == 0);
}

TEST_CASE("a step without a blocked form ends a region") {
  const Subject subject(
      [](Builder& b) {
        const Value y = padded_conv(b, b.input({2, 5, 6, 6}), 9);
        return padded_conv(b, b.call("Softmax", {y}, {{"axis", int64_t{1}}}) + y + padded_conv(b, slice(y, 1, 1, 8), 9),
                           3);
      },
      {.layout = ImageLayout::nchw4});
  CHECK(count_in(subject.check({Random(1).tensor({2, 5, 6, 6})}), "blocked conv") == 3);
}

TEST_CASE("a light region keeps the blocks in which it arrives, and a heavy one converts once each way") {
  const int64_t lanes = GENERATE(4, 8, 32);
  const bool by_pixels = GENERATE(false, true);
  const Extents extents{1, 64 / lanes, 12, 20, lanes};
  const auto kernels_of = [&](int layers, int64_t groups) {
    const Subject subject([&](Builder& b) {
      Value x = b.input(Shape(extents));
      for (int i = 0; i < layers; ++i)
        x = relu(to_blocks(padded_conv(b, from_blocks(x, by_pixels), 64, groups), lanes, by_pixels)) + x * 0.5;
      return x;
    });
    return subject.check({Random(1).tensor(extents)});
  };
  const std::string light = kernels_of(1, 64);
  CHECK(count_in(light, "blocked depthwise") == 1);
  CHECK(count_in(light, "copy") + count_in(light, "convert") == 0);
  const std::string heavy = kernels_of(4, 1);
  INFO(heavy);
  CHECK(count_in(heavy, "blocked") == 0);
  CHECK(count_in(heavy, "copy") <= 3);  // The first residual is read as it arrived, too.
}

TEST_CASE("a model that does not run at typical sizes still gets a layout") {
  const Subject subject([](Builder& b) {
    const Value y = b.conv(b.input({1, 2, Dim::symbol("height"), 4}), 3);
    return y + b.input({1, 3, Dim::symbol("less"), 2});
  });
  CHECK(count_in(subject.check({Random(1).tensor({1, 2, 7, 4}), Random(2).tensor({1, 3, 5, 2})}), "conv") == 1);
}

TEST_CASE("a Resize of an image that is channels last in the model itself has a kernel") {
  const Subject subject([](Builder& b) {
    return emit(Resize{.axes = {1, 2}, .mode = Resize::Mode::cubic}, {b.input({2, 5, 4, 3}), b.list({9, 7})});
  });
  CHECK(subject.check({Random(1).tensor({2, 5, 4, 3})}) == "resize");
}

TEST_CASE("a GPU refuses a layout that it does not have") {
  CHECK_THROWS_WITH(checked({.layout = ImageLayout::nchw4, .place = Place::gpu}),
                    Catch::Matchers::ContainsSubstring("auto or nhwc"));
}

}  // namespace
}  // namespace sprat::test
