// The kernels of the RoI operators.
#include "ops/sampling/regions.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "ops/movement/movement.hpp"
#include "tests/backends/harness.hpp"
#include "tests/support/subject.hpp"

namespace sprat::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Kind = RegionPool::Kind;

const Trial trial{.kernel = "regions", .gpu = {.kernel = "regions"}};

// Regions lie around the unit square, which the scale stretches over the image. Those that round first get more units.
Value pool_regions(Builder& b, Random& random, RegionPool op, Value x, int64_t count) {
  const bool is_deformable = op.kind == Kind::deformable || op.kind == Kind::deformable_count;
  const double units = is_deformable || op.kind == Kind::position_sensitive ? 32 : 1;
  op.scale = static_cast<float>(static_cast<double>(std::max<int64_t>(x.shape()[3].value(), 1)) / units);
  const Tensor regions = random.tensor({count, op.coordinates()}, -0.6, 0.6);
  constexpr std::array corners{0, 0, 1, 1, 0, 0, 1, 0, 1, 1, 0, 1};
  for (int64_t i = 0; i < regions.count(); ++i) {
    const int corner = corners[op.coordinates() - 4 + i % op.coordinates()];
    regions.set(i, (regions.get<double>(i) + 0.25 + 0.5 * corner) * units);
  }
  const auto batch = static_cast<double>(x.shape()[0].value());
  Values inputs{x, b.graph().constant(regions),
                b.graph().constant(random.tensor({count}, 0, batch - 0.1, Element::i64))};
  if (const int64_t parts = random.between(0, 3); is_deformable && parts > 0) {
    inputs.push_back(scattered_input(b, random, {count, 2, parts, parts}));
  }
  return emit(op, inputs);
}

Kind any_kind() {
  return GENERATE(Kind::align, Kind::align_max, Kind::max, Kind::average, Kind::position_sensitive, Kind::deformable,
                  Kind::deformable_count, Kind::perspective);
}

int64_t group_of(const RegionPool& op) { return op.kind == Kind::position_sensitive ? count_of(op.bins) : 1; }

TEST_CASE("RoI operators match the reference") {
  const Kind kind = any_kind();
  CAPTURE(kind);
  for_seeds(12, [&](Random& random) {
    check_kernel(trial, [&](Builder& b) {
      const RegionPool op{.kind = kind,
                          .bins = {random.between(1, 4), random.between(1, 4)},
                          .sampling_ratio = random.between(kind <= Kind::align_max ? 0 : 1, 3),
                          .half_pixel = random.chance(0.5),
                          .shift_scale = 0.25};
      const int64_t channels = random.one_of<int64_t>({1, 3, 8, 21, 40, 75}) * group_of(op);
      const Extents extents{2, channels, random.between(1, 12), random.between(1, 12)};
      const Value x = random.chance(0.3)
                          ? transpose(b.input({extents[0], extents[2], extents[3], channels}), {0, 3, 1, 2})
                          : scattered_input(b, random, extents);
      return pool_regions(b, random, op, x, random.between(1, 9));
    });
  });
}

TEST_CASE("RoI operators take many bins, several slabs, and an empty image") {
  struct Case {
    RegionPool op;
    Extents extents;
    int64_t regions;
  };
  Random random(1);
  for (const Case& each :
       {Case{{Kind::align, {19, 17}}, {1, 5, 9, 9}, 2}, Case{{Kind::perspective, {2, 300}}, {1, 4, 9, 90}, 2},
        Case{{Kind::position_sensitive, {2, 260}}, {1, 2080, 2, 3}, 2},
        Case{{Kind::align, {8, 8}, 1, 1}, {2, 40, 130, 130}, 20}, Case{{Kind::align_max, {2, 2}}, {1, 8, 0, 3}, 2}}) {
    check_kernel({.kernel = "regions", .gpu = {.kernel = "regions", .precisions = {Element::f32}}}, [&](Builder& b) {
      return pool_regions(b, random, each.op, b.input(Shape(each.extents)), each.regions);
    });
  }
}

TEST_CASE("RoI kernels bear vast regions, and report bad ones") {
  const Place place = GENERATE(Place::cpu, Place::gpu);
  if (place == Place::gpu) require_gpu();
  const RegionPool op{GENERATE(Kind::align, Kind::average), {2, 2}};
  const Subject subject(
      [&](Builder& b) { return emit(op, {b.input({2, 8, 5, 5}), b.input({1, 4}), b.input({1}, Element::i64)}); },
      {.threads = 1, .place = place});
  const auto inputs = [](float edge, int64_t image) {
    return std::vector{Random(1).tensor({2, 8, 5, 5}), Tensor::of<float>({1, 4}, {-edge, 0, edge, 3}),
                       Tensor::list({image})};
  };
  for (const int64_t bad : {int64_t{2}, int64_t{-1}, int64_t{1} << 32}) {
    CHECK_THROWS_WITH(subject.run(inputs(1, bad)), ContainsSubstring("lies in"));
  }
  CHECK_THROWS_WITH(subject.run(inputs(std::numeric_limits<float>::infinity(), 0)), ContainsSubstring("finite"));
  for (const float edge : {100.0F, 1e10F, std::numeric_limits<float>::max()}) {
    CHECK_THAT(subject.check(inputs(edge, 1)), ContainsSubstring("regions"));
  }
}

TEST_CASE("anchors, proposals and a pool run at any size") {
  const Recipe head = [](Builder& b) {
    const Dim batch = Dim::symbol();
    const Dim height = Dim::symbol();
    const Value x = b.input({batch, 4, height, 3});
    const auto paddle = [&](std::string name, Values inputs, Attributes attributes, int outputs) {
      return b.graph().call({"ai.sprat.paddle", std::move(name), 1, std::move(attributes), outputs}, std::move(inputs));
    };
    using Floats = std::vector<float>;
    const Values anchors =
        paddle("anchor_generator", {x},
               {{"anchor_sizes", Floats{6}}, {"aspect_ratios", Floats{1}}, {"stride", Floats{4, 4}}}, 2);
    const Values boxes =
        paddle("generate_proposals", {slice(x, 1, 0, 1), x, b.input({batch, 3}), anchors[0], anchors[1]}, {}, 3);
    return paddle("roialign_pool", {x, boxes[0], boxes[2]},
                  {{"pooled_height", 2}, {"pooled_width", 2}, {"spatial_scale", 0.25F}}, 1)[0];
  };
  const Subject subject(head);
  for (const int64_t size : {2, 3}) {
    Random random(size);
    const std::vector inputs{random.tensor({size, 4, size + 1, 3}), random.tensor({size, 3}, 20, 30)};
    CHECK_THAT(subject.check(inputs), ContainsSubstring("regions"));
  }
}

TEST_CASE("a GPU does not round the coordinates of regions") {
  require_gpu();
  const Subject subject(
      [](Builder& b) {
        return b.call("MaxRoiPool", {b.input({1, 1, 1, 300}), b.input({1, 5}) * 2.0},
                      {{"pooled_shape", std::vector<int64_t>{1, 1}}});
      },
      {.threads = 1, .place = Place::gpu, .precision = Element::bf16});
  std::vector<float> pixels(300);
  pixels[257] = 1;
  const std::vector inputs{Tensor::of({1, 1, 1, 300}, pixels), Tensor::of<float>({1, 5}, {0, 128.5, 0, 128.5, 0})};
  CHECK(subject.run(inputs)[0].get<float>(0) == 1);
}

}  // namespace
}  // namespace sprat::test
