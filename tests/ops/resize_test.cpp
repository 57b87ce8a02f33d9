// Resize and Upsample.
#include "ops/sampling/resize.hpp"
#include "tests/ops/calls.hpp"

namespace sprat::test {

static Tensor resized(const Tensor& x, int64_t size, Attributes attributes) {
  return run("Resize", {x, {}, {}, ints({size})}, std::move(attributes));
}

TEST_CASE("nearest rounds exact ties as it is told, and copies any type exactly") {
  CHECK(resized(counting({20}), 6, {{"nearest_mode", "round_prefer_ceil"}}) == floats({1, 5, 8, 11, 15, 18}));
  CHECK(resized(counting({20}), 6, {}) == floats({1, 4, 8, 11, 14, 18}));
  constexpr int64_t odd = (int64_t{1} << 60) + 1;
  CHECK(resized(ints({odd}), 2, {}) == ints({odd, odd}));
}

TEST_CASE("linear follows the coordinate transformation") {
  const auto linear = [](const char* coordinates, int64_t size) {
    return resized(floats({0, 12}), size, {{"mode", "linear"}, {"coordinate_transformation_mode", coordinates}});
  };
  check_close(linear("half_pixel", 4), floats({0, 3, 9, 12}));
  check_close(linear("align_corners", 4), floats({0, 4, 8, 12}));
  check_close(linear("asymmetric", 4), floats({0, 6, 12, 12}));
  check_close(linear("half_pixel", 1), floats({6}));
  check_close(linear("pytorch_half_pixel", 1), floats({0}));
}

TEST_CASE("bytes are rounded to the nearest, and saturate") {
  const auto bytes = [](const std::vector<uint8_t>& values) { return Tensor::of({std::ssize(values)}, values); };
  CHECK(resized(bytes({0, 255}), 4, {{"mode", "linear"}}) == bytes({0, 64, 191, 255}));
  CHECK(resized(bytes({0, 255, 255, 0}), 1, {{"mode", "cubic"}}) == bytes({255}));
}

TEST_CASE("cubic and antialiased filters reach further") {
  check_close(resized(floats({0, 32, 0, 0}), 1, {{"mode", "cubic"}}), floats({19}));
  check_close(resized(floats({0, 0, 8, 0}), 2, {{"mode", "linear"}, {"antialias", 1}}), floats({1, 3}));
}

TEST_CASE("a region may reach outside the input") {
  const Attributes crop{
      {"mode", "linear"}, {"coordinate_transformation_mode", "tf_crop_and_resize"}, {"extrapolation_value", 9.F}};
  check_close(run("Resize", {counting({3}), floats({0.25, 1.25}), {}, ints({3})}, crop), floats({0.5, 1.5, 9}));
}

TEST_CASE("the output's size follows from scales, or from sizes and the aspect policy") {
  const Dim n = Dim::symbol("n");
  CHECK(lowered("Resize", {variable({n, n, 10}), {}, floats({2, 0.5, 0.7})}).shape() ==
        Shape{2 * n, floor_div(n, 2), 7});
  const Attributes fit{{"keep_aspect_ratio_policy", "not_larger"}};
  CHECK(lowered("Resize", {variable({2, 4}), {}, {}, ints({6, 6})}, fit).shape() == Shape{3, 6});
  CHECK(run("Upsample", {counting({2})}, {{"scales", std::vector{2.F}}}, 7) == floats({0, 0, 1, 1}));
  CHECK_THROWS_WITH(run("Resize", {counting({2}), {}, floats({0})}), says("must be positive"));
  CHECK_THROWS_WITH(run("Resize", {counting({2})}), says("either scales or sizes"));
}

}  // namespace sprat::test
