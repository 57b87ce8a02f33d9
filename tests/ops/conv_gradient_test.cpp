// The gradients of a convolution.
#include "tests/ops/calls.hpp"
#include "tests/support/gradients.hpp"

namespace sprat::test {
namespace {

const std::string of_input = "ai.sprat.ConvGradInput";
const std::string of_weights = "ai.sprat.ConvGradWeight";

struct Convolution {
  Tensor x;
  Tensor weights;
  Attributes attributes;
};

Convolution random_convolution(Random& random) {
  const int64_t groups = random.between(1, 3);
  const int64_t rank = random.between(1, 3);
  Extents weights{groups * random.between(1, 2), random.between(1, 2)};
  Extents x{random.between(1, 2), groups * weights[1]};
  Ints strides;
  Ints dilations;
  Ints pads;
  for (int axis = 0; axis < rank; ++axis) {
    weights.push_back(random.between(1, rank == 3 ? 2 : 3));
    strides.push_back(random.between(1, 3));
    dilations.push_back(random.between(1, rank == 3 ? 1 : 2));
    x.push_back((weights.back() - 1) * dilations.back() + random.between(1, 5 - rank));
    pads.insert(pads.end(), {random.between(0, 2), random.between(0, 1)});
  }
  Attributes attributes{{"group", groups}, {"strides", strides}, {"dilations", dilations}};
  if (random.chance(0.6)) {
    attributes["pads"] = pads;
  } else {
    attributes["auto_pad"] = random.one_of({"SAME_UPPER", "SAME_LOWER", "VALID"});
  }
  return {random.tensor(x, -1, 1, Element::f64), random.tensor(weights, -1, 1, Element::f64), attributes};
}

Tensor whole(const Tensor& floats, Element element) {
  const Tensor result(element, floats.extents());
  for (int64_t i = 0; i < floats.count(); ++i) result.set(i, static_cast<int64_t>(floats.get<double>(i) * 100));
  return result;
}

TEST_CASE("a convolution's gradients agree with finite differences") {
  for (int seed = 0; seed < 40; ++seed) {
    INFO("seed " << seed);
    Random random(seed);
    const Convolution conv = random_convolution(random);
    const auto forward = [&](const Tensor& x, const Tensor& w) { return run("Conv", {x, w}, conv.attributes); };
    const Tensor dy = random.tensor(forward(conv.x, conv.weights).extents(), -1, 1, Element::f64);
    check_gradient([&](const Tensor& x) { return forward(x, conv.weights); }, conv.x, dy,
                   run(of_input, {dy, conv.weights, Tensor::list(conv.x.extents())}, conv.attributes));
    check_gradient([&](const Tensor& w) { return forward(conv.x, w); }, conv.weights, dy,
                   run(of_weights, {conv.x, dy, Tensor::list(conv.weights.extents())}, conv.attributes));
  }
}

TEST_CASE("the gradient of a convolution's input is the same for integers as for floats") {
  for (int seed = 0; seed < 20; ++seed) {
    Random random(seed);
    const Convolution conv = random_convolution(random);
    const Tensor dy = random.tensor(run("Conv", {conv.x, conv.weights}, conv.attributes).extents());
    const auto gradient = [&](Element element) {
      return run(of_input, {whole(dy, element), whole(conv.weights, element), Tensor::list(conv.x.extents())},
                 conv.attributes);
    };
    const Tensor wanted = run("Cast", {gradient(Element::f64)}, {{"to", 6}});
    CHECK(gradient(Element::i8) == wanted);
    CHECK(gradient(Element::i32) == wanted);
  }
  const Tensor large = Tensor::of<int32_t>({1, 1, 1}, {65537});
  CHECK(run(of_input, {large, large, ints({1, 1, 1})}) == Tensor::of<int32_t>({1, 1, 1}, {131073}));
}

TEST_CASE("positions that no tap of a convolution reads have no gradient") {
  const Attributes strided{{"strides", Ints{3}}};
  const Tensor dy = floats({1, 1, 2}, {1, 2});
  CHECK(run(of_input, {dy, floats({1, 1, 2}, {1, 10}), ints({1, 1, 7})}, strided) ==
        floats({1, 1, 7}, {1, 10, 0, 2, 20, 0, 0}));
  CHECK(run(of_weights, {counting({1, 1, 7}), dy, ints({1, 1, 2})}, strided) == floats({1, 1, 2}, {6, 9}));
  CHECK(run(of_weights, {counting({0, 1, 7}), counting({0, 1, 2}), ints({1, 1, 2})}, strided) ==
        floats({1, 1, 2}, {0, 0}));
}

TEST_CASE("ConvGradInput becomes ConvTranspose where sizes allow") {
  const Dim n = Dim::symbol("n");
  const Dim length = Dim::symbol("length");
  const Fact weights = variable({4, 2, 3});
  const Attributes padded{{"pads", Ints{1, 1}}};
  const Attributes strided{{"pads", Ints{1, 1}}, {"strides", Ints{2}}};
  CHECK(lowered(of_input, {variable({n, 4, 5}), weights, symbolic({n, 2, 10})}, strided).operators == "ConvTranspose");
  CHECK(lowered(of_input, {variable({n, 4, length}), weights, symbolic({n, 2, length})}, padded).operators ==
        "ConvTranspose");

  const Lowered free =
      lowered(of_input, {variable({n, 4, ceil_div(length, 2)}), weights, symbolic({n, 2, length})}, strided);
  CHECK(free.operators == "ConvGradInput");
  CHECK(free.shape() == Shape{n, 2, length});
  // A run must still check the batch.
  CHECK(lowered(of_input, {variable({n, 4, 5}), weights, ints({3, 2, 10})}, strided).operators == "ConvGradInput");
  CHECK(lowered(of_input, {variable({1, 4, 5}), weights, variable({3}, Element::i32)}, strided).shape().rank() == 3);
}

TEST_CASE("a convolution's gradients compute float16 in float32") {
  const Fact x = variable({1, 1, 4}, Element::f16);
  const Lowered gradient = lowered(of_weights, {x, x, ints({1, 1, 1})});
  CHECK(gradient.operators == "Cast Cast ConvGradWeight Cast");
  CHECK(gradient.outputs[0]->element == Element::f16);
}

TEST_CASE("gradients of convolutions that make no sense are refused") {
  const Tensor x = counting({1, 4, 5});
  const Tensor w = counting({2, 4, 3});
  const Tensor dy = counting({1, 2, 3});
  const Tensor x_shape = ints({1, 4, 5});
  CHECK_THROWS_WITH(run(of_input, {dy, w, ints({1, 4, 6})}), says("gives [1, 2, 4]"));
  CHECK_THROWS_WITH(run(of_input, {dy, w, ints({2, 4, 5})}), says("gives [2, 2, 3]"));
  CHECK_THROWS_WITH(run(of_input, {dy, w, ints({1, 3, 5})}), says("has 3 channels, but the weights expect 4"));
  CHECK_THROWS_WITH(run(of_input, {dy, w, ints({1, 4})}), says("must have 3 entries"));
  CHECK_THROWS_WITH(run(of_input, {dy, w, ints({1, 4, -5})}), says("negative size"));
  CHECK_THROWS_WITH(run(of_input, {dy, w, floats({1, 4, 5})}), says("list of integers"));
  CHECK_THROWS_WITH(run(of_input, {dy, counting({2, 4}), x_shape}), says("the weights must have rank 3"));
  CHECK_THROWS_WITH(run(of_input, {dy, w, x_shape}, {{"group", 3}}), says("do not divide into 3 groups"));
  CHECK_THROWS_WITH(run(of_input, {dy, w, x_shape}, {{"strides", Ints{0}}}), says("strides"));
  CHECK_THROWS_WITH(run(of_input, {dy, w, x_shape}, {{"pads", Ints{-1, 1}}}), says("pads"));
  CHECK_THROWS_WITH(run(of_input, {dy, w, x_shape}, {{"pads", Ints{0, 0}}, {"auto_pad", "VALID"}}), says("both given"));
  CHECK_THROWS_WITH(run(of_input, {dy, counting({2, 4, 3}, Element::f64), x_shape}), says("one type"));
  CHECK_THROWS_WITH(run(of_input, {counting({1, 2, 3}, Element::u8), counting({2, 4, 3}, Element::u8), x_shape}),
                    says("floats, int8 or int32"));
  CHECK_THROWS_WITH(run(of_weights, {x, dy, ints({2, 4, 2})}), says("gives [1, 2, 4]"));
  CHECK_THROWS_WITH(run(of_weights, {x, dy, ints({2, 4, 0})}), says("kernel sizes"));
  CHECK_THROWS_WITH(run(of_weights, {x, dy, ints({2, 4, 3})}, {{"group", 0}}), says("groups"));
  CHECK_THROWS_WITH(run(of_weights, {x, counting({1, 2}), ints({2, 4, 3})}), says("rank 3, 4 or 5"));
  CHECK_THROWS_WITH(
      run(of_weights, {counting({1, 4, 5}, Element::i32), counting({1, 2, 3}, Element::i32), ints({2, 4, 3})}),
      says("must be a float"));
}

}  // namespace
}  // namespace sprat::test
