// The operators of ai.onnx.ml.
#include <cmath>

#include "tests/ops/calls.hpp"

namespace sprat::test {
namespace {

using Floats = std::vector<float>;
using Labels = std::vector<std::string>;

Tensor ml(const std::string& name, const std::vector<Input>& inputs, const Attributes& attributes = {}) {
  return run("ai.onnx.ml." + name, inputs, attributes);
}

Lowered classify(const std::string& name, const Tensor& x, const Attributes& attributes) {
  return lowered("ai.onnx.ml." + name, {x}, attributes, newest_opset, 2);
}

// One branch on feature 0, which gives 1 if it holds and else 2.
Attributes stump(uint8_t mode, float threshold) {
  return {{"n_targets", 1},
          {"tree_roots", Ints{0}},
          {"nodes_modes", Tensor::of<uint8_t>({1}, {mode})},
          {"nodes_featureids", Ints{0}},
          {"nodes_splits", floats({threshold})},
          {"nodes_truenodeids", Ints{0}},
          {"nodes_trueleafs", Ints{1}},
          {"nodes_falsenodeids", Ints{1}},
          {"nodes_falseleafs", Ints{1}},
          {"leaf_targetids", Ints{0, 0}},
          {"leaf_weights", floats({1, 2})}};
}

// Tree 7 tests whether feature 1 is at most 0, and lists its root last. Tree 3 is one leaf.
Attributes two_trees(const std::string& prefix, const Floats& weights) {
  return {{"nodes_treeids", Ints{7, 7, 7, 3}},
          {"nodes_nodeids", Ints{10, 20, 5, 0}},
          {"nodes_modes", Labels{"LEAF", "LEAF", "BRANCH_LEQ", "LEAF"}},
          {"nodes_featureids", Ints{0, 0, 1, 0}},
          {"nodes_values", Floats(4)},
          {"nodes_truenodeids", Ints{0, 0, 10, 0}},
          {"nodes_falsenodeids", Ints{0, 0, 20, 0}},
          {prefix + "_treeids", Ints{7, 7, 3}},
          {prefix + "_nodeids", Ints{10, 20, 0}},
          {prefix + "_ids", Ints{0, 0, 0}},
          {prefix + "_weights", weights}};
}

Attributes with(Attributes attributes, const Attributes& changes) {
  for (const auto& [name, value] : changes) attributes[name] = value;
  return attributes;
}

}  // namespace

TEST_CASE("features are scaled, normalized, imputed and picked") {
  const Tensor x = floats({2, 2}, {3, -4, 0, 0});
  CHECK(ml("Scaler", {x}, {{"offset", Floats{1, 2}}, {"scale", Floats{2}}}) == floats({2, 2}, {4, -12, -2, -4}));
  check_close(ml("Normalizer", {x}, {{"norm", "L2"}}), floats({2, 2}, {0.6F, -0.8F, 0, 0}));
  CHECK(ml("Binarizer", {x}) == floats({2, 2}, {1, 0, 0, 0}));
  CHECK(ml("Imputer", {floats({nan, 1})}, {{"replaced_value_float", nan}, {"imputed_value_floats", Floats{7, 8}}}) ==
        floats({7, 1}));
  CHECK(ml("ArrayFeatureExtractor", {x, ints({1})}) == floats({2, 1}, {-4, 0}));
  CHECK(ml("FeatureVectorizer", {ints({1, 2}), floats({3})}, {{"inputdimensions", Ints{1, 2}}}) ==
        floats({1, 3}, {1, 3, 0}));
}

TEST_CASE("categories are looked up") {
  const Attributes by_float{{"keys_floats", Floats{nan, 0, 0}}, {"values_strings", Labels{"none", "first", "last"}}};
  CHECK(ml("LabelEncoder", {floats({-nan, -0.0F, 5})}, by_float) == Tensor::strings({3}, {"none", "last", "_Unused"}));
  const Tensor x = Tensor::strings({2}, {"b", "z"});
  CHECK_THROWS_WITH(ml("LabelEncoder", {x}, by_float), says("the keys are float32"));
  const Attributes letters{{"cats_strings", Labels{"a", "b"}}};
  CHECK(ml("CategoryMapper", {x}, with(letters, {{"cats_int64s", Ints{4, 5}}})) == ints({5, -1}));
  CHECK(ml("OneHotEncoder", {x}, letters) == floats({2, 2}, {0, 1, 0, 0}));
  CHECK_THROWS_WITH(ml("OneHotEncoder", {x}, with(letters, {{"zeros", 0}})), says("none of the categories"));
}

TEST_CASE("ZipMap gives a map for each row") {
  const Tensor maps = ml("ZipMap", {counting({2, 2})}, {{"classlabels_int64s", Ints{5, 9}}});
  REQUIRE(maps.items().size() == 2);
  CHECK(maps.items()[1] == Tensor::container(Element::map, {ints({5, 9}), floats({2, 3})}));
}

TEST_CASE("each of a tree's tests agrees with C++'s comparison") {
  const Floats x{-inf, 0.5F, 1, 2, inf, nan};
  for (const float threshold : {-inf, 1.0F, inf, nan}) {
    for (uint8_t mode = 0; mode < 6; ++mode) {
      Floats want;
      for (const float value : x) {
        const bool holds[] = {value <= threshold,  (value < threshold), value >= threshold,
                              (value > threshold), value == threshold,  value != threshold};
        want.push_back(holds[mode] ? 1 : 2);
      }
      CHECK(ml("TreeEnsemble", {floats({6, 1}, x)}, stump(mode, threshold)) == floats({6, 1}, want));
    }
  }
  const Attributes set{{"membership_values", floats({2, -inf, 0.5F, nan})},
                       {"nodes_missing_value_tracks_true", Ints{1}}};
  CHECK(ml("TreeEnsemble", {floats({6, 1}, x)}, with(stump(6, 0), set)) == floats({6, 1}, {1, 1, 2, 1, 2, 1}));
}

TEST_CASE("malformed trees are refused") {
  const auto broken = [](const Attributes& changes) {
    return ml("TreeEnsemble", {floats({0})}, with(stump(0, 0), changes));
  };
  CHECK_THROWS_WITH(broken({{"nodes_trueleafs", Ints{0}}}), says("cycle"));
  CHECK_THROWS_WITH(broken({{"nodes_truenodeids", Ints{2}}}), says("leaf 2 of 2"));
  CHECK_THROWS_WITH(broken({{"nodes_featureids", Ints{1}}}), says("test 2 features"));
  CHECK_THROWS_WITH(broken({{"leaf_targetids", Ints{0, 1}}}), says("target 1 of 1"));
  CHECK_THROWS_WITH(broken({{"nodes_falseleafs", Ints{1, 1}}}), says("has 2 entries"));
}

TEST_CASE("trees are aggregated, and classify") {
  const Tensor x = floats({2, 2}, {0, -1, 0, 1});
  const auto regress = [&](const std::string& aggregate) {
    const Attributes rest{{"n_targets", 2}, {"base_values", Floats{10, 20}}, {"aggregate_function", aggregate}};
    return ml("TreeEnsembleRegressor", {x}, with(two_trees("target", {1, 5, 3}), rest));
  };
  CHECK(regress("AVERAGE") == floats({2, 2}, {12, 20, 14, 20}));
  CHECK(regress("MIN") == floats({2, 2}, {11, 20, 13, 20}));

  const Attributes labels{{"classlabels_strings", Labels{"no", "yes"}}};
  const Lowered shares = classify("TreeEnsembleClassifier", x, with(two_trees("class", {0, 0.5F, 0.25F}), labels));
  CHECK(shares.tensor(0) == Tensor::strings({2}, {"no", "yes"}));
  CHECK(shares.tensor(1) == floats({2, 2}, {0.75F, 0.25F, 0.25F, 0.75F}));
  CHECK(classify("TreeEnsembleClassifier", x, with(two_trees("class", {-2, 1, 1}), labels)).tensor(1) ==
        floats({2, 2}, {1, -1, -2, 2}));
}

TEST_CASE("linear models transform their scores") {
  const Tensor x = floats({2, 2}, {1, 2, 3, 1});
  const Attributes binary{{"coefficients", Floats{1, -1}},
                          {"intercepts", Floats{0}},
                          {"classlabels_ints", Ints{4, 9}},
                          {"post_transform", "LOGISTIC"}};
  const Lowered result = classify("LinearClassifier", x, binary);
  CHECK(result.tensor(0) == ints({4, 9}));
  check_close(result.tensor(1), floats({2, 2}, {0.731059F, 0.268941F, 0.119203F, 0.880797F}));
  const auto regress = [](const std::string& transform) {
    return ml("LinearRegressor", {floats({1})},
              {{"coefficients", Floats{0.5F, 0, 0.5F}}, {"targets", 3}, {"post_transform", transform}});
  };
  check_close(regress("SOFTMAX_ZERO"), floats({1, 3}, {0.5F, 0, 0.5F}));
  check_close(ml("LinearRegressor", {floats({2, 1}, {0.158655F, 0.5F})},
                 {{"coefficients", Floats{1}}, {"post_transform", "PROBIT"}}),
              floats({2, 1}, {-1, 0}), 1e-3);
}

TEST_CASE("support vectors vote in pairs") {
  // Each class has one vector, so the nearest wins.
  const Attributes svm{
      {"kernel_type", "RBF"}, {"kernel_params", Floats{1, 0, 0}}, {"support_vectors", Floats{1000, 1001, 1002}}};
  const Attributes three = with(svm, {{"vectors_per_class", Ints{1, 1, 1}},
                                      {"coefficients", Floats{1, -1, -1, 1, 1, -1}},
                                      {"rho", Floats(3)},
                                      {"classlabels_ints", Ints{0, 1, 2}}});
  const Tensor x = floats({1002});
  const float near = std::exp(-1.0F);
  const float far = std::exp(-4.0F);
  const Lowered votes = classify("SVMClassifier", x, three);
  CHECK(votes.tensor(0) == ints({2}));
  check_close(votes.tensor(1), floats({1, 3}, {far - near, far - 1, near - 1}));
  // Each pair's chances are those that 1 : 2 : 5 implies.
  const Attributes chances{{"prob_a", Floats(3)}, {"prob_b", Floats{std::log(2.0F), std::log(5.0F), std::log(2.5F)}}};
  check_close(classify("SVMClassifier", x, with(three, chances)).tensor(1), floats({1, 3}, {0.125F, 0.25F, 0.625F}),
              5e-3);
  check_close(
      ml("SVMRegressor", {x}, with(svm, {{"n_supports", 3}, {"coefficients", Floats{0, 2, 1}}, {"rho", Floats{1}}})),
      floats({1, 1}, {2 * near + 2}));
}

}  // namespace sprat::test
