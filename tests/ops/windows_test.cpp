// Im2Col, Col2Im, LocalConv, Dilation2D, and DeformConv on images.
#include "tests/ops/calls.hpp"

namespace sprat::test {
namespace {

const std::string im2col = "ai.sprat.Im2Col";
const std::string local_conv = "ai.sprat.LocalConv";
const std::string dilation = "ai.sprat.Dilation2D";

Attributes automatic(const std::string& padding, Attributes others = {}) {
  others.emplace("auto_pad", padding);
  return others;
}

TEST_CASE("Im2Col lists each tap's values, and fills the pads") {
  CHECK(run(im2col, {counting({1, 1, 2, 3})}, {{"kernel_shape", Ints{2, 2}}}) ==
        floats({1, 1, 2, 2, 1, 2}, {0, 1, 1, 2, 3, 4, 4, 5}));
  const Attributes spread{{"kernel_shape", Ints{2}},
                          {"strides", Ints{2}},
                          {"dilations", Ints{3}},
                          {"pads", Ints{1, 2}},
                          {"pad_value", -7.5F}};
  CHECK(run(im2col, {counting({1, 1, 5})}, spread) == floats({1, 1, 2, 3}, {-7.5, 1, 3, 2, 4, -7.5}));
  CHECK(run(im2col, {counting({1, 1, 5}, Element::i8)}, spread) ==
        Tensor::of<int8_t>({1, 1, 2, 3}, {-7, 1, 3, 2, 4, -7}));
}

TEST_CASE("Im2Col puts the odd pad where auto_pad says") {
  const Attributes pair{{"kernel_shape", Ints{2}}};
  const Tensor x = floats({1, 1, 2}, {1, 2});
  CHECK(run(im2col, {x}, automatic("SAME_UPPER", pair)) == floats({1, 1, 2, 2}, {1, 2, 2, 0}));
  CHECK(run(im2col, {x}, automatic("SAME_LOWER", pair)) == floats({1, 1, 2, 2}, {0, 1, 1, 2}));
  const Dim size = Dim::symbol();
  CHECK(lowered(im2col, {variable({0, 3, size})}, automatic("SAME_UPPER", pair)).shape() == Shape{0, 3, 2, size});
}

TEST_CASE("Im2Col refuses what is invalid") {
  const auto with = [](Attributes attributes, const Fact& x = variable({1, 1, 4})) {
    attributes.emplace("kernel_shape", Ints{2});
    return lowered(im2col, {x}, std::move(attributes));
  };
  CHECK_THROWS_WITH(lowered(im2col, {variable({1, 1, 4})}), says("kernel_shape"));
  CHECK_THROWS_WITH(with({{"kernel_shape", Ints{5}}}), says("spans 5"));
  CHECK_THROWS_WITH(with({{"kernel_shape", Ints{1, 1, 1, 1}}}), says("one to three axes"));
  CHECK_THROWS_WITH(with({{"pads", Ints{-1, 0}}}), says("pads before"));
  CHECK_THROWS_WITH(with({{"strides", Ints{0}}}), says("strides"));
  CHECK_THROWS_WITH(with({{"ceil_mode", 1}}), says("ceil_mode"));
  CHECK_THROWS_WITH(with(automatic("VALID", {{"pads", Ints{0, 0}}})), says("only one"));
  CHECK_THROWS_WITH(with(automatic("SAME_UPPER"), variable({1, 1, 0})), says("no window fits"));
  CHECK_THROWS_WITH(with({}, variable({1, 1, 4}, Element::boolean)), says("bool"));
}

double inner_product(const Tensor& a, const Tensor& b) {
  double sum = 0;
  for (int64_t i = 0; i < a.count(); ++i) sum += a.get<double>(i) * b.get<double>(i);
  return sum;
}

TEST_CASE("Col2Im is the adjoint of Im2Col") {
  Random random(1);
  const Attributes window{{"strides", Ints{2, 1, 3}}, {"dilations", Ints{1, 2, 1}}, {"pads", Ints{1, 0, 2, 0, 3, 1}}};
  Attributes with_kernel = window;
  with_kernel.emplace("kernel_shape", Ints{3, 2, 2});
  const Tensor x = random.tensor({2, 3, 5, 4, 6}, -9, 9, Element::i32);
  const Tensor unfolded = run(im2col, {x}, with_kernel);
  REQUIRE(unfolded.extents() == Extents{2, 3, 3, 2, 2, 2, 5, 3});
  const Tensor columns = random.tensor({2, 36, 30}, -9, 9, Element::i32);
  const Tensor folded = run("Col2Im", {columns, ints({5, 4, 6}), ints({3, 2, 2})}, window);
  CHECK(folded.extents() == x.extents());
  CHECK(inner_product(folded, x) == inner_product(columns, unfolded));
}

TEST_CASE("LocalConv gives each tile its own weights") {
  const Tensor by_tile = floats({1, 2, 2, 1, 1, 1, 1}, {1, 10, 100, 1000});
  CHECK(run(local_conv, {counting({1, 1, 2, 4}), by_tile}) ==
        floats({1, 1, 2, 4}, {0, 1, 20, 30, 400, 500, 6000, 7000}));
  // Two groups, two tiles across, and two taps. The first tap of the first tile lies in the pads.
  CHECK(run(local_conv, {floats({1, 2, 1, 2}, {1, 2, 3, 4}), counting({2, 1, 2, 1, 1, 2, 1})},
            {{"pads", Ints{0, 1, 0, 0}}}) == floats({1, 2, 1, 2}, {1, 8, 15, 46}));
}

TEST_CASE("LocalConv with one tile is Conv") {
  Random random(1);
  const Tensor x = random.tensor({2, 4, 6, 7}, -1, 1, Element::f64);
  const Tensor weights = random.tensor({2, 3, 12}, -1, 1, Element::f64);
  const Tensor filters_last = run("Transpose", {weights}, {{"perm", Ints{0, 2, 1}}}).reshaped({2, 1, 1, 2, 2, 3, 3});
  Attributes attributes = automatic("SAME_LOWER", {{"strides", Ints{2, 1}}, {"dilations", Ints{2, 1}}});
  const Tensor got = run(local_conv, {x, filters_last}, attributes);
  attributes.emplace("group", 2);
  check_close(got, run("Conv", {x, weights.reshaped({6, 2, 2, 3})}, attributes), 1e-14);
}

TEST_CASE("LocalConv checks its weights") {
  const Dim batch = Dim::symbol();
  const auto with = [&](const Shape& weights) {
    return lowered(local_conv, {variable({batch, 4, 8, 8}), variable(weights)});
  };
  CHECK(with({2, 3, 2, 2, 3, 3, 5}).shape() == Shape{batch, 10, 6, 6});
  CHECK_THROWS_WITH(with({2, 4, 2, 2, 3, 3, 5}), says("4 tiles"));
  CHECK_THROWS_WITH(with({2, 3, 0, 2, 3, 3, 5}), says("0 tiles"));
  CHECK_THROWS_WITH(with({2, 3, 2, 3, 3, 3, 5}), says("expect 6"));
  CHECK_THROWS_WITH(with({3, 2, 4, 3, 3, 5}), says("rank 7"));
  CHECK_THROWS_WITH(with({2, 3, 2, 2, batch, 3, 5}), says("must be fixed"));
}

TEST_CASE("Dilation2D takes the largest sum, and does not flip its weights") {
  const Tensor x = floats({1, 2, 1, 3}, {1, 5, 2, -inf, -inf, -3});
  const Tensor weights = floats({2, 1, 2}, {0, 10, 1, 2});
  CHECK(run(dilation, {x, weights}) == floats({1, 2, 1, 2}, {15, 12, -inf, -1}));
  CHECK(run(dilation, {x, weights}, automatic("SAME_UPPER", {{"strides", Ints{1, 2}}})) ==
        floats({1, 2, 1, 2}, {15, 2, -inf, -2}));
  CHECK_THROWS_WITH(run(dilation, {x, floats({1, 1, 2}, {0, 0})}), says("the weights"));
  CHECK_THROWS_WITH(run(dilation, {counting({1, 1, 1, 1}, Element::i32), counting({1, 1, 1}, Element::i32)}),
                    says("float"));
}

TEST_CASE("Dilation2D gives its type's lowest number for a window in the pads") {
  const auto in_pads = [](Element element) {
    return run(dilation, {counting({1, 1, 1, 1}, element), counting({1, 1, 1}, element)}, {{"pads", Ints{1, 0, 0, 0}}})
        .get<double>(0);
  };
  CHECK(in_pads(Element::f16) == -65504);
  CHECK(in_pads(Element::f32) == std::numeric_limits<float>::lowest());
  CHECK(in_pads(Element::f64) == std::numeric_limits<double>::lowest());
}

TEST_CASE("DeformConv reads between the pixels of an image") {
  const Tensor x = floats({1, 1, 2, 2}, {1, 2, 4, 8});
  const Tensor weights = floats({1, 1, 1, 1}, {2});
  const Tensor offsets = floats({1, 2, 2, 2}, {0.5, -0.25, nan, 0, 0.5, 0, 0, 1e30F});
  CHECK(run("DeformConv", {x, weights, offsets}) == floats({1, 1, 2, 2}, {7.5, 3, 0, 0}));
  CHECK(run("DeformConv", {x, weights, offsets, floats({1}), x}) == floats({1, 1, 2, 2}, {8.5, 7, 1, 1}));
  CHECK_THROWS_WITH(run("DeformConv", {x, weights, x}), says("the offsets"));
  CHECK_THROWS_WITH(run("DeformConv", {x, weights, offsets, {}, offsets}), says("the mask"));
  CHECK_THROWS_WITH(run("DeformConv", {x, weights, offsets}, {{"offset_group", 2}}), says("2 offset groups"));
}

TEST_CASE("DeformConv on an image agrees with that on a volume of one slice") {
  Random random(1);
  const Tensor x = random.tensor({2, 6, 4, 5});
  const Tensor weights = random.tensor({4, 3, 2, 2});
  const Tensor offsets = random.tensor({2, 12, 2, 12}, -3, 3);
  const Tensor mask = random.tensor({2, 12, 3, 4});
  const Tensor in_depth = run("Pad", {offsets, ints({0, 0, 1, 0, 0, 0, 0, 0})}).reshaped({2, 36, 1, 3, 4});
  const Attributes groups{{"group", 2}, {"offset_group", 3}};
  const Tensor volume = run(
      "DeformConv",
      {x.reshaped({2, 6, 1, 4, 5}), weights.reshaped({4, 3, 1, 2, 2}), in_depth, {}, mask.reshaped({2, 12, 1, 3, 4})},
      groups);
  check_close(run("DeformConv", {x, weights, offsets.reshaped({2, 24, 3, 4}), {}, mask}, groups),
              volume.reshaped({2, 4, 3, 4}));
}

}  // namespace
}  // namespace sprat::test
