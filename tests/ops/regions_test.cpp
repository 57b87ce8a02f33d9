// sprat's RoI operators, and Paddle-Mobile's spellings of them.
#include "tests/ops/calls.hpp"

namespace sprat::test {
namespace {

using Floats = std::vector<float>;

const Attributes two_by_two{{"pooled_shape", Ints{2, 2}}};

Attributes with(Attributes attributes, Attributes more) {
  more.merge(attributes);
  return more;
}

Tensor region(const Floats& coordinates) { return floats({1, std::ssize(coordinates)}, coordinates); }

// Of one region of the image 0, 1, ..., 15, as a list.
Tensor pool(const std::string& name, const Floats& coordinates, const Attributes& attributes = two_by_two) {
  const Tensor result = run("ai.sprat." + name, {counting({1, 1, 4, 4}), region(coordinates), ints({0})}, attributes);
  return result.reshaped({result.count()});
}

TEST_CASE("AverageRoiPool rounds halves away from zero, and averages what is left of each bin") {
  CHECK(pool("AverageRoiPool", {0, 0, 2, 2}) == floats({2.5, 3.5, 6.5, 7.5}));
  CHECK(pool("AverageRoiPool", {1, 1, 5, 5}, with(two_by_two, {{"spatial_scale", 0.5F}})) ==
        floats({7.5, 8.5, 11.5, 12.5}));
  CHECK(pool("AverageRoiPool", {2, -3, 7, 0}) == floats({0, 0, 2.5, 0}));
  CHECK(pool("AverageRoiPool", {3, 2, 0, 0}) == floats({11, 11, 11, 11}));
}

TEST_CASE("PSRoiPool rounds before it scales, and gives each bin its own channel") {
  const Tensor pooled = run("ai.sprat.PSRoiPool", {counting({2, 4, 2, 4}), region({0.4F, 0, 6.5, 0}), ints({1})},
                            {{"pooled_shape", Ints{1, 2}}, {"spatial_scale", 0.5F}});
  CHECK(pooled == floats({1, 2, 1, 2}, {32.5, 42.5, 48.5, 58.5}));
  CHECK_THROWS_WITH(pool("PSRoiPool", {0, 0, 1, 1}), says("1 channels, which is not a multiple of the 4 bins"));
}

TEST_CASE("DeformableRoiPool shifts each part, and counts the samples inside") {
  const Attributes attributes = with(two_by_two, {{"sampling_ratio", 2}, {"trans_std", 0.5F}});
  const auto shifted = [&](const Tensor& trans) {
    return lowered("ai.sprat.DeformableRoiPool", {counting({1, 2, 4, 4}), region({0, 0, 3, 3}), ints({0}), trans},
                   attributes, newest_opset, 2);
  };
  CHECK(pool("DeformableRoiPool", {0, 0, 3, 3}, attributes) == floats({1.25, 3, 8.25, 10}));
  const Lowered right = shifted(floats({1, 2, 1, 1}, {1, 0}));
  CHECK(right.tensor(0) == floats({1, 2, 2, 2}, {3, 4, 10, 11, 19, 20, 26, 27}));
  CHECK(right.tensor(1) == floats({1, 2, 2, 2}, {4, 2, 4, 2, 4, 2, 4, 2}));
  // The second part goes down, and the third nowhere.
  CHECK(shifted(floats({1, 2, 2, 2}, {0, 0, nan, 0, 0, 1, 0, 0})).tensor(0) ==
        floats({1, 2, 2, 2}, {1.25, 10, 0, 10, 17.25, 26, 0, 26}));
  CHECK_THROWS_WITH(shifted(counting({1, 2, 1, 2})), says("trans must have the shape [1, 2, P, P]"));
  CHECK_THROWS_WITH(shifted(counting({1, 2, 0, 0})), says("trans must have the shape"));
  CHECK_THROWS_WITH(pool("DeformableRoiPool", {0, 0, 3, 3}, with(two_by_two, {{"sampling_ratio", 0}})),
                    says("the sampling ratio is 0"));
}

TEST_CASE("RoiPerspective keeps the aspect ratio, and gives 0 outside the quadrilateral") {
  const Attributes wide{{"pooled_shape", Ints{2, 4}}};
  check_close(pool("RoiPerspective", {1, 1, 3, 1, 3, 2, 1, 2}, wide), floats({5, 6, 7, 0, 9, 10, 11, 0}));
  // The middle of a trapezoid is where its diagonals cross, at (1.5, 0.75).
  check_close(pool("RoiPerspective", {1, 0, 2, 0, 3, 3, 0, 3}, {{"pooled_shape", Ints{3, 2}}}),
              floats({1, 2, 3.75, 5.25, 12, 15}), 1e-4);
  check_close(pool("RoiPerspective", {2, 2, 4, 2, 4, 4, 2, 4}), floats({10, 0, 0, 0}));
  CHECK(pool("RoiPerspective", {1, 1, 3, 1, 3, 1, 1, 1}) == floats({0, 0, 0, 0}));
  CHECK_THROWS_WITH(pool("RoiPerspective", {0, 0, 1, 1}), says("[regions, 8]"));
}

TEST_CASE("RoI operators take any finite region, any float, and free or empty sizes") {
  constexpr float most = std::numeric_limits<float>::max();
  const Attributes one{{"pooled_shape", Ints{1, 1}}};
  CHECK(pool("AverageRoiPool", {0, 0, most, 1e30F}, one) == floats({7.5}));
  CHECK(pool("PSRoiPool", {0, 0, most, 1e30F}, one) == floats({7.5}));
  CHECK(pool("DeformableRoiPool", {-most, -most, most, most}, one) == floats({0}));
  CHECK(pool("RoiPerspective", {-most, -most, most, -most, most, most, -most, most}, one) == floats({0}));

  for (const Element element : {Element::f16, Element::f64}) {
    const Tensor pooled =
        run("ai.sprat.AverageRoiPool",
            {counting({1, 1, 4, 4}, element), counting({1, 4}, element), counting({1}, Element::i32)}, one);
    CHECK(pooled.element() == element);
    CHECK(pooled.get<double>(0) == 9);
  }
  const Dim count = Dim::symbol();
  const Dim depth = Dim::symbol();
  CHECK(lowered("ai.sprat.PSRoiPool",
                {variable({1, 4 * depth, 5, 5}), variable({count, 4}), variable({count}, Element::i64)}, two_by_two)
            .shape() == Shape{count, depth, 2, 2});
  CHECK(run("ai.sprat.AverageRoiPool", {counting({1, 3, 4, 4}), counting({0, 4}), ints({})}, two_by_two).extents() ==
        Extents{0, 3, 2, 2});
}

TEST_CASE("RoI operators refuse bad regions and attributes") {
  const auto in_image = [](const Tensor& images) {
    return run("ai.sprat.AverageRoiPool", {counting({2, 1, 4, 4}), region({0, 0, 1, 1}), images}, two_by_two);
  };
  CHECK_THROWS_WITH(in_image(ints({2})), says("lies in image 2, but the batch has 2"));
  CHECK_THROWS_WITH(in_image(ints({-1})), says("lies in image -1"));
  CHECK_THROWS_WITH(in_image(ints({0, 0})), says("batch indices must be int64[1]"));
  CHECK_THROWS_WITH(in_image(floats({0})), says("float32"));
  CHECK_THROWS_WITH(pool("AverageRoiPool", {0, 0, inf, 1}), says("must be finite"));
  CHECK_THROWS_WITH(pool("DeformableRoiPool", {nan, 0, 1, 1}), says("must be finite"));
  CHECK_THROWS_WITH(pool("AverageRoiPool", {0, 0, 1, 1}, with(two_by_two, {{"spatial_scale", 0.0F}})),
                    says("spatial scale is 0"));
  CHECK_THROWS_WITH(pool("AverageRoiPool", {0, 0, 1, 1}, {{"pooled_shape", Ints{2, 0}}}), says("not [2, 0]"));
  CHECK_THROWS_WITH(pool("AverageRoiPool", {0, 0, 1, 1}, {}), says("'pooled_shape' is missing"));
}

TEST_CASE("RoiAlign's maximum is of weighted corners, and of 0 for a sample outside") {
  const auto largest = [](const Floats& box) {
    return run("RoiAlign", {floats({1, 1, 2, 2}, {-4, -8, -12, -16}), region(box), ints({0})},
               {{"mode", std::string("max")}, {"sampling_ratio", 1}})
        .get<float>(0);
  };
  CHECK(largest({0, 0, 2, 2}) == -1);
  CHECK(largest({0, 0, 20, 2}) == 0);
}

TEST_CASE("Paddle's RoI operators find each region's image in the LoD") {
  const Attributes one{{"pooled_height", 1}, {"pooled_width", 1}};
  const auto align = [&](const Input& lod, const Attributes& more = {}, float first = 0) {
    const Tensor regions = floats({3, 4}, {first, 0, 1, 1, 0, 0, 0, 0, 0, 0, 1, 1});
    return run("ai.sprat.paddle.roialign_pool", {counting({3, 1, 2, 2}), regions, lod}, with(one, more)).reshaped({3});
  };
  CHECK(align(ints({0, 2, 2, 3})) == floats({1.5, 1.5, 9.5}));
  CHECK(align({}, {{"sampling_ratio", -3}}) == floats({1.5, 1.5, 1.5}));
  CHECK_THROWS_WITH(align(ints({0, 3})), says("the LoD must be int64[4]"));
  CHECK_THROWS_WITH(align(ints({0, 1, 2, 4})), says("from 0 to the 3 ROIs, not from 0 to 4"));
  CHECK_THROWS_WITH(align(ints({0, 9, 1, 3})), says("must not decrease, but 1 follows 9"));
  CHECK_THROWS_WITH(align({}, {{"pooled_width", 0}}), says("'pooled_width' is 0"));
  CHECK_THROWS_WITH(align({}, {{"spatial_scale", -1.0F}}), says("'spatial_scale' is -1"));
  CHECK_THROWS_WITH(align({}, {}, nan), says("must be finite"));

  const auto sensitive = [](int64_t channels) {
    return run("ai.sprat.paddle.psroi_pool", {counting({2, 2, 1, 2}), region({0, 0, 1, 0}), ints({0, 0, 1})},
               {{"pooled_height", 1}, {"pooled_width", 2}, {"output_channels", channels}});
  };
  CHECK(sensitive(1) == floats({1, 1, 1, 2}, {4, 7}));
  CHECK_THROWS_WITH(sensitive(2), says("X has 2 channels, but must have output_channels"));

  const auto warp = [](const Floats& corners) {
    return run("ai.sprat.paddle.roi_perspective_transform", {counting({1, 1, 4, 4}), region(corners)},
               {{"transformed_height", 2}, {"transformed_width", 3}, {"spatial_scale", 0.5F}});
  };
  check_close(warp({2, 2, 6, 2, 6, 4, 2, 4}), floats({1, 1, 2, 3}, {5, 6, 7, 9, 10, 11}));
  CHECK_THROWS_WITH(warp({0, 0, 1, 1}), says("ROIs must have the shape [R, 8]"));
}

TEST_CASE("AnchorGenerator lists sizes within ratios, at each cell") {
  const Attributes common{{"anchor_sizes", Floats{64, 16}}, {"aspect_ratios", Floats{0.5, 1}}};
  const auto anchors = [&](const Shape& shape, const Attributes& more, Element element = Element::f32) {
    return lowered("ai.sprat.AnchorGenerator", {variable(shape, element)},
                   with(with(common, {{"strides", Floats{16, 16}}}), more), newest_opset, 2);
  };
  CHECK(anchors({1, 8, 1, 1}, {}).tensor() ==
        floats({1, 1, 4, 4}, {-38, -16, 53, 31, -3.5, 2, 18.5, 13, -24, -24, 39, 39, 0, 0, 15, 15}));
  CHECK(anchors({1, 8, 1, 1}, {}, Element::f16).tensor(1).get<float>(2) == static_cast<float>(convert<Half>(0.2F)));
  const Dim size = Dim::symbol();
  CHECK(anchors({1, 8, size, 3}, {}).shape(1) == Shape{size, 3, 4, 4});
  CHECK_THROWS_WITH(anchors({1, 8, 1, 1}, {{"strides", Floats{16}}}), says("'strides' must hold a width and a height"));
  CHECK_THROWS_WITH(anchors({1, 8, 1, 1}, {{"anchor_sizes", Floats{}}}), says("'anchor_sizes' is empty"));
  CHECK_THROWS_WITH(anchors({1, 8, 1, 1}, {{"aspect_ratios", Floats{0}}}), says("'aspect_ratios' holds 0"));
  CHECK_THROWS_WITH(anchors({1, 8, 1, 1}, {{"variances", Floats{1}}}), says("4 numbers"));

  const Lowered paddle = lowered("ai.sprat.paddle.anchor_generator", {variable({1, 1, 2, 2})},
                                 {{"anchor_sizes", Floats{8}},
                                  {"aspect_ratios", Floats{1}},
                                  {"stride", Floats{8, 2}},
                                  {"variances", Floats{1, 2, 3, 4}},
                                  {"offset", 0.0F}},
                                 newest_opset, 2);
  CHECK(paddle.tensor(0) == floats({2, 2, 1, 4}, {-1.5, -7.5, 1.5, 7.5, 6.5, -7.5, 9.5, 7.5,  //
                                                  -1.5, -5.5, 1.5, 9.5, 6.5, -5.5, 9.5, 9.5}));
  CHECK(paddle.tensor(1) == floats({2, 2, 1, 4}, {1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4}));
}

Tensor filled(const Extents& extents, float value) { return floats(extents, Floats(count_of(extents), value)); }

TEST_CASE("GenerateProposals suppresses with a threshold that may decay") {
  const auto scores_kept = [](const Attributes& attributes, const Floats& info = {100, 100, 1}) {
    const Tensor anchors = floats({3, 4}, {0, 0, 9, 9, 1, 0, 10, 9, 20, 20, 39, 39});
    const Tensor kept =
        lowered("ai.sprat.GenerateProposals",
                {floats({1, 3, 1, 1}, {3, 2, 1}), filled({1, 12, 1, 1}, 0), region(info), anchors, filled({3, 4}, 1)},
                attributes, newest_opset, 3)
            .tensor(1);
    return kept.reshaped({kept.count()});
  };
  CHECK(scores_kept({{"nms_thresh", 0.9F}}) == floats({3, 2, 1}));
  CHECK(scores_kept({{"nms_thresh", 0.9F}, {"eta", 0.9F}}) == floats({3, 1}));
  CHECK(scores_kept({{"nms_thresh", 0.81F}}) == floats({3, 1}));  // The first two share 9/11.
  CHECK(scores_kept({{"pre_nms_top_n", 2}}) == floats({3}));
  CHECK(scores_kept({{"post_nms_top_n", 1}}) == floats({3}));
  CHECK(scores_kept({{"post_nms_top_n", 1}, {"nms_thresh", 0.0F}}) == floats({3, 2, 1}));
  CHECK(scores_kept({{"min_size", 6.0F}}, {100, 100, 2}) == floats({1}));
  CHECK(scores_kept({{"min_size", 50.0F}}).count() == 0);
  CHECK_THROWS_WITH(scores_kept({{"eta", 0.0F}}), says("'eta' is 0"));
  CHECK_THROWS_WITH(scores_kept({}, {100, 100, 0}), says("the scale 0"));
  CHECK_THROWS_WITH(scores_kept({}, {100, 100}), says("im_info must have the shape [1, 3]"));
}

TEST_CASE("Paddle's proposals are decoded, clipped and listed by image") {
  // The second image is too small for any box. In the third, growth is capped at 62.5.
  const Tensor deltas = floats({3, 4, 1, 1}, {1, -0.5, 2 * std::log(2.0F), 0, 0, 0, 0, 0, 0, 0, 100, 0});
  const Lowered result =
      lowered("ai.sprat.paddle.generate_proposals",
              {floats({3, 1, 1, 1}, {5, 6, 7}), deltas, floats({3, 3}, {50, 50, 1, 2, 2, 1, 15, 999, 1}),
               floats({1, 1, 1, 4}, {10, 10, 19, 19}), floats({1, 1, 1, 4}, {0.5, 1, 0.5, 1})},
              {{"min_size", 3.0F}, {"pre_nms_topN", 0}, {"post_nms_topN", -1}}, newest_opset, 3);
  check_close(result.tensor(0), floats({2, 4}, {10, 5, 29, 14, 0, 10, 326.5, 14}));
  CHECK(result.tensor(1) == floats({2, 1}, {5, 7}));
  CHECK(result.tensor(2) == ints({0, 1, 1, 2}));
}

TEST_CASE("GenerateProposals takes many candidates by score, and equals by index") {
  constexpr int64_t anchors = 3;
  constexpr int64_t cells = 2000;
  Random random(1);
  Floats scores(anchors * cells);
  Floats boxes;
  std::vector<std::pair<float, float>> order;
  for (int64_t i = 0; i < anchors * cells; ++i) {
    const auto score = scores[i % anchors * cells + i / anchors] = static_cast<float>(random.between(0, 500));
    // All but one in ten are too flat to keep, so that several batches are sorted.
    boxes.insert(boxes.end(), {static_cast<float>(4 * i), 0, static_cast<float>(4 * i + 2), i % 10 == 0 ? 2.0F : 0});
    if (i % 10 == 0) order.emplace_back(-score, 4 * i);
  }
  std::ranges::sort(order);
  const Tensor kept = run("ai.sprat.GenerateProposals",
                          {floats({1, anchors, 1, cells}, scores), filled({1, 4 * anchors, 1, cells}, 0),
                           region({9, 1e5, 1}), floats({anchors * cells, 4}, boxes), filled({anchors * cells, 4}, 1)},
                          {{"post_nms_top_n", 100}, {"min_size", 2.0F}});
  REQUIRE(kept.extents() == Extents{100, 4});
  for (int i = 0; i < 100; ++i) CHECK(kept.get<float>(i * int64_t{4}) == order[i].second);
}

}  // namespace
}  // namespace sprat::test
