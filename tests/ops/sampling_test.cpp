// Sampling at the points of a grid and in regions.
#include "tests/ops/calls.hpp"

namespace sprat::test {

TEST_CASE("GridSample pads as it is told") {
  const auto sample = [](const std::vector<float>& points, const char* mode, const char* padding) {
    const Attributes attributes{
        {"mode", std::string(mode)}, {"padding_mode", std::string(padding)}, {"align_corners", 1}};
    const Tensor grid = floats({1, std::ssize(points), 1}, points);
    return run("GridSample", {floats({1, 1, 3}, {1, 2, 4}), grid}, attributes).reshaped({std::ssize(points)});
  };
  CHECK(sample({0.5, 1.5, -inf, nan, 1e30F}, "linear", "zeros") == floats({3, 2, 0, 0, 0}));
  CHECK(sample({1.5, -inf}, "linear", "border") == floats({4, 1}));
  CHECK(sample({1.5, -2.5, 400.5}, "linear", "reflection") == floats({3, 3, 3}));
  CHECK(sample({-0.5, 0.5}, "nearest", "zeros") == floats({1, 4}));
  check_close(sample({0, 0.5, 1.5}, "cubic", "border"), floats({2, 3.09375, 4.1875}));
}

TEST_CASE("AffineGrid lists x before y") {
  const Tensor theta = floats({1, 2, 3}, {1, 0, 10, 0, 2, 0});
  CHECK(run("AffineGrid", {theta, ints({1, 1, 2, 1})}) == floats({1, 2, 1, 2}, {10, -1, 10, 1}));
  CHECK(run("AffineGrid", {theta, ints({1, 1, 1, 2})}, {{"align_corners", 1}}) == floats({1, 1, 2, 2}, {9, 0, 11, 0}));
}

TEST_CASE("DeformConv without offsets is Conv") {
  Random random(1);
  const Tensor x = random.tensor({2, 4, 5, 6});
  const Tensor weights = random.tensor({6, 2, 2, 3});
  const Tensor bias = random.tensor({6});
  Attributes attributes{{"group", 2}, {"strides", Ints{2, 1}}, {"dilations", Ints{1, 2}}, {"pads", Ints{1, 0, 0, 1}}};
  const Tensor wanted = run("Conv", {x, weights, bias}, attributes);
  attributes.emplace("offset_group", 4);
  check_close(run("DeformConv", {x, weights, random.tensor({2, 48, 3, 3}, 0, 0), bias}, attributes), wanted);
}

TEST_CASE("DeformConv moves and masks each tap") {
  const auto signal = [](const std::vector<float>& values) { return floats({1, 1, std::ssize(values)}, values); };
  CHECK(run("DeformConv", {signal({1, 2, 4}), signal({2}), signal({1.5, -1, 0.5}), {}, signal({1, 3, 1})}) ==
        signal({6, 6, 4}));
}

TEST_CASE("RoiAlign averages samples, and shifts them from opset 16 on") {
  const auto align = [](const std::vector<float>& box, int version = newest_opset, int64_t image = 0) {
    return run("RoiAlign", {counting({1, 1, 4, 4}), floats({1, 4}, box), ints({image})}, {}, version).get<float>(0);
  };
  CHECK(align({1, 0, 3, 2}) == 3.5);
  CHECK(align({1, 0, 3, 2}, 10) == 6);
  CHECK(align({0, 0, nan, 2}) == 0);
  CHECK(align({-1e30F, -1e30F, 1e30F, 1e30F}) == 0);
  CHECK_THROWS_WITH(align({0, 0, 1, 1}, newest_opset, 1), says("lies in image 1"));
}

TEST_CASE("MaxRoiPool gives 0 for a bin outside the image") {
  CHECK(run("MaxRoiPool", {counting({1, 1, 4, 4}), floats({1, 5}, {0, 4, 0, 10, 2})},
            {{"pooled_shape", Ints{1, 2}}, {"spatial_scale", 0.5F}}) == floats({1, 1, 1, 2}, {7, 0}));
}

}  // namespace sprat::test
