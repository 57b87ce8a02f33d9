// Normalizations and Softmax.
#include "ops/reductions/normalize.hpp"
#include "tests/ops/calls.hpp"

namespace sprat::test {

TEST_CASE("Softmax spans the later axes too before opset 13") {
  const Tensor x = floats({1, 2, 2}, {1000, 1000, 1000, -inf});
  check_close(run("Softmax", {x}, {{"axis", 1}}), floats({1, 2, 2}, {0.5, 1, 0.5, 0}));
  check_close(run("Softmax", {x}, {}, 12), floats({1, 2, 2}, {1. / 3, 1. / 3, 1. / 3, 0}));
  check_close(run("LogSoftmax", {floats({0, 1000})}), floats({-1000, 0}));
}

TEST_CASE("LayerNormalization gives its statistics too") {
  const std::vector<Input> inputs{floats({1, 2}, {1e6, 1e6 + 4}), floats({2, 3}), floats({10, 20})};
  const Lowered result = lowered("LayerNormalization", inputs, {{"epsilon", 0.F}}, newest_opset, 3);
  CHECK(result.tensor(0) == floats({1, 2}, {8, 23}));
  CHECK(result.tensor(1) == floats({1, 1}, {1e6 + 2}));
  CHECK(result.tensor(2) == floats({1, 1}, {0.5}));
  CHECK(lowered("LayerNormalization", {variable({1, 2}), inputs[1], inputs[2]}).operators == "Normalize Mul Add");
}

TEST_CASE("each normalization has its own lanes") {
  const Tensor x = floats({1, 2, 2}, {-1, -1, 1, 1});
  const Tensor scale = floats({2, 3});
  const Tensor bias = floats({10, 20});
  check_close(run("InstanceNormalization", {x, scale, bias}), floats({1, 2, 2}, {10, 10, 20, 20}));
  check_close(run("GroupNormalization", {x, scale, bias}, {{"num_groups", 1}}), floats({1, 2, 2}, {8, 8, 23, 23}));
  check_close(run("GroupNormalization", {x, floats({2}), floats({10})}, {{"num_groups", 1}}, 18),
              floats({1, 2, 2}, {8, 8, 12, 12}));
  check_close(run("RMSNormalization", {x, scale}), floats({1, 2, 2}, {-2, -3, 2, 3}));
}

TEST_CASE("RMSNormalization gives the type of its scale") {
  const auto halves = [](const Tensor& x) { return run("Cast", {x}, {{"to", static_cast<int64_t>(Element::f16)}}); };
  const Tensor x = floats({-4, 4});
  const Attributes exact{{"epsilon", 0.F}};
  CHECK(run("RMSNormalization", {halves(x), floats({1e6, 3})}, exact) == floats({-1e6, 3}));
  CHECK(run("RMSNormalization", {x, halves(floats({2, 3}))}, exact) == halves(floats({-2, 3})));
}

TEST_CASE("BatchNormalization is a Mul and an Add, unless it trains") {
  std::vector<Input> inputs{floats({2, 1}, {3, 11}), floats({2}), floats({10}), floats({1}), floats({4})};
  CHECK(run("BatchNormalization", inputs, {{"epsilon", 0.F}}) == floats({2, 1}, {12, 20}));

  const Attributes training{{"epsilon", 0.F}, {"training_mode", 1}, {"momentum", 0.75F}};
  const Lowered trained = lowered("BatchNormalization", inputs, training, newest_opset, 3);
  CHECK(trained.tensor(0) == floats({2, 1}, {8, 12}));
  CHECK(trained.tensor(1) == floats({2.5}));
  CHECK(trained.tensor(2) == floats({7}));

  inputs[0] = variable({Dim::symbol(), 1, 5});
  CHECK(lowered("BatchNormalization", inputs).operators == "Mul Add");
}

TEST_CASE("Hardmax, LRN, and the Lp and mean-variance norms") {
  const Tensor x = floats({2, 2}, {3, -4, 0, 0});
  CHECK(run("Hardmax", {x}) == floats({2, 2}, {1, 0, 1, 0}));
  CHECK(run("Hardmax", {x}, {{"axis", 0}}, 11) == floats({2, 2}, {1, 0, 0, 0}));
  CHECK(run("Hardmax", {counting({2, 0})}) == counting({2, 0}));
  check_close(run("LpNormalization", {x}), floats({2, 2}, {0.6F, -0.8F, 0, 0}));
  check_close(run("LpNormalization", {x}, {{"p", 1}, {"axis", 0}}), floats({2, 2}, {1, -1, 0, 0}));
  check_close(run("MeanVarianceNormalization", {x}, {{"axes", Ints{1}}}), floats({2, 2}, {1, -1, 0, 0}));
  // An even window reaches further up than down.
  check_close(run("LRN", {x}, {{"size", 2}, {"alpha", 2.F}, {"beta", 1.F}}),
              floats({2, 2}, {3.F / 26, -4.F / 17, 0, 0}));
  CHECK_THROWS_WITH(run("LRN", {x}, {{"size", 0}}), says("'size'"));
  CHECK_THROWS_WITH(run("LpNormalization", {x}, {{"p", 3}}), says("1 or 2"));
}

}  // namespace sprat::test
