// The attention operators and fused layers. With queries of 0, attention gives the mean of the values that it may see.
#include <cmath>

#include "tests/ops/calls.hpp"

namespace sprat::test {
namespace {

Tensor zeros(const Extents& extents) { return floats(extents, std::vector<float>(count_of(extents))); }
Tensor int32s(const Extents& extents, const std::vector<int32_t>& values) { return Tensor::of(extents, values); }
// One head of one feature.
Tensor head(const std::vector<float>& values) { return floats({1, 1, std::ssize(values), 1}, values); }
Tensor tokens(const std::vector<float>& values) { return floats({1, std::ssize(values), 1}, values); }

Lowered microsoft(const std::string& name, const std::vector<Input>& inputs, Attributes attributes = {},
                  int count = 1) {
  return lowered("com.microsoft." + name, inputs, std::move(attributes), newest_opset, count);
}

}  // namespace

TEST_CASE("Attention hides keys by causality, windows, lengths and masks") {
  const Tensor q = head({0, 0});
  const Tensor v = head({2, 4, 12, 22});
  check_close(run("Attention", {q, v, v}), head({10, 10}));
  check_close(run("Attention", {q, v, v}, {{"is_causal", 1}}), head({2, 3}));
  check_close(run("Attention", {q, v, v}, {{"left_window_size", 0}, {"right_window_size", 1}}), head({3, 8}));
  check_close(run("Attention", {q, v, v, {}, {}, {}, ints({3})}, {{"is_causal", 1}}), head({3, 6}));
  check_close(run("Attention", {q, v, v, {}, {}, {}, ints({1})}, {{"is_causal", 1}}), head({0, 2}));
  check_close(run("Attention", {q, v, v, Tensor::of<bool>({2, 2}, {false, true, false, false})}), head({4, 0}));
  CHECK_THROWS_WITH(run("Attention", {q, v, v, zeros({5})}), says("covers 5 keys, but there are 4"));
}

TEST_CASE("Attention appends to its caches, and shows its scores at each stage") {
  const auto stage = [](int64_t mode) {
    return lowered("Attention", {head({1}), head({2}), head({8}), floats({0, -inf}), head({4}), head({6})},
                   {{"softcap", 2.F}, {"scale", 0.5F}, {"qk_matmul_output_mode", mode}}, newest_opset, 4);
  };
  check_close(stage(0).tensor(0), head({6}));
  CHECK(stage(0).tensor(2) == head({6, 8}));
  check_close(stage(0).tensor(3), floats({1, 1, 1, 2}, {2, 1}));
  check_close(stage(1).tensor(3), floats({1, 1, 1, 2}, {2 * std::tanh(1.F), 2 * std::tanh(0.5F)}));
  check_close(stage(3).tensor(3), floats({1, 1, 1, 2}, {1, 0}));
}

TEST_CASE("consecutive query heads share keys and values, which are not copied") {
  const Attributes heads{{"q_num_heads", 4}, {"kv_num_heads", 2}};
  const Tensor v = floats({1, 1, 2}, {5, 7});
  check_close(run("Attention", {zeros({1, 1, 4}), v, v}, heads), floats({1, 1, 4}, {5, 5, 7, 7}));
  const Fact cache = variable({1, 2, Dim::symbol(), 8});
  CHECK(lowered("Attention", {variable({1, 4, 1, 8}), cache, cache})
            .operators.ends_with("Reshape Reshape Reshape Attention Reshape"));
  CHECK_THROWS_WITH(lowered("Attention", {variable({1, 3, 1, 8}), cache, cache}), says("3 query heads cannot share 2"));
}

TEST_CASE("RotaryEmbedding turns halves or neighbours, and leaves the rest") {
  const Tensor x = floats({1, 1, 1, 5}, {1, 2, 3, 4, 5});
  // Position 1 turns by a quarter.
  const Tensor cosines = floats({2, 2}, {1, 1, 0, 0});
  const Tensor sines = floats({2, 2}, {0, 0, 1, 1});
  const Tensor position = ints({1}).reshaped({1, 1});
  CHECK(run("RotaryEmbedding", {x, cosines, sines, position}, {{"rotary_embedding_dim", 4}}) ==
        floats({1, 1, 1, 5}, {-3, -4, 1, 2, 5}));
  CHECK(run("RotaryEmbedding", {x, cosines, sines, position}, {{"rotary_embedding_dim", 4}, {"interleaved", 1}}) ==
        floats({1, 1, 1, 5}, {-2, 1, -4, 3, 5}));
  CHECK(
      microsoft("RotaryEmbedding", {floats({1, 2, 4}, {1, 2, 3, 4, 1, 2, 3, 4}), ints({0}), cosines, sines}).tensor() ==
      floats({1, 2, 4}, {1, 2, 3, 4, -3, -4, 1, 2}));
}

TEST_CASE("LinearAttention decays, corrects and reads its state") {
  Attributes attributes{{"q_num_heads", 1}, {"kv_num_heads", 1}};
  const Tensor q = tokens({1, 10});
  const Tensor k = tokens({2, 1});
  const Tensor v = tokens({10, 9});
  const Tensor halve = tokens({std::log(0.5F), std::log(0.5F)});
  // The state goes 4, 2, 2 + 2 * 0.5 * (10 - 4), 4, 4 + 0.5 * (9 - 4).
  const auto delta = lowered("LinearAttention", {q, k, v, head({4}), halve, tokens({0.5, 0.5})}, attributes, 29, 3);
  check_close(delta.tensor(0), tokens({8, 65}));
  check_close(delta.tensor(1), head({6.5}));
  check_close(delta.tensor(2), floats({1, 2, 1, 1, 1}, {8, 6.5}));
  CHECK_THROWS_WITH(run("LinearAttention", {q, k, v}, attributes), says("decay must be given"));
  attributes["update_rule"] = "linear";
  check_close(run("LinearAttention", {q, k, v}, attributes), tokens({20, 290}));
}

TEST_CASE("CausalConvWithState carries its history, even over no input") {
  const Tensor weights = floats({1, 1, 2}, {10, 1});
  const Tensor past = floats({1, 1, 2}, {1, 2});
  const auto conv =
      lowered("CausalConvWithState", {floats({1, 1, 3}, {3, 4, 5}), weights, {}, past}, {{"dilation", 2}}, 29, 2);
  CHECK(conv.tensor(0) == floats({1, 1, 3}, {13, 24, 35}));
  CHECK(conv.tensor(1) == floats({1, 1, 2}, {4, 5}));
  CHECK(lowered("CausalConvWithState", {zeros({1, 1, 0}), weights, {}, past}, {{"dilation", 2}}, 29, 2).tensor(1) ==
        past);
}

TEST_CASE("GroupedMatMul gives each row the weights and bias of its choices") {
  const Tensor x = floats({1, 2}, {1, 10});
  const Tensor weights = counting({2, 2, 1});
  CHECK(run("GroupedMatMul", {x, weights, ints({1, 0}).reshaped({1, 2}), floats({2, 1}, {100, 200})}) ==
        floats({1, 2, 1}, {232, 110}));
  CHECK_THROWS_WITH(run("GroupedMatMul", {x, weights, ints({-1}).reshaped({1, 1})}), says("chooses group -1"));
}

TEST_CASE("com.microsoft's Attention takes each form of mask") {
  const auto masked = [](const Input& mask, int64_t unidirectional = 0) {
    return microsoft("Attention", {tokens({2, 4, 12}), floats({1, 3}, {0, 1, 1}), floats({0, 0, 1}), mask},
                     {{"num_heads", 1}, {"unidirectional", unidirectional}})
        .tensor();
  };
  check_close(masked({}, 1), tokens({3, 4, 7}));
  check_close(masked(int32s({1}, {2})), tokens({4, 4, 4}));
  check_close(masked(int32s({2}, {3, 1})), tokens({9, 9, 9}));
  check_close(masked(int32s({1, 3}, {1, 0, 1})), tokens({8, 8, 8}));
  CHECK_THROWS_WITH(masked(int32s({1, 1, 1, 1}, {1})), says("a mask of rank 4 is not supported"));
}

TEST_CASE("MultiHeadAttention unpacks its input and adds its biases") {
  const auto packed =
      microsoft("MultiHeadAttention", {floats({1, 2, 1, 3, 1}, {0, 1, 2, 0, 3, 6}), {}, {}, floats({0, 10, 100})},
                {{"num_heads", 1}}, 2);
  check_close(packed.tensor(0), tokens({104, 104}));
  CHECK(packed.tensor(1) == head({11, 13}));
}

TEST_CASE("GroupQueryAttention grows a short cache, and writes into a long one") {
  const auto step = [](const Tensor& past, Attributes attributes = {}) {
    attributes.insert({{"num_heads", 2}, {"kv_num_heads", 1}});
    return microsoft("GroupQueryAttention",
                     {zeros({1, 1, 2}), tokens({1}), tokens({12}), past, past, int32s({1}, {2}), int32s({}, {3})},
                     attributes, 3);
  };
  check_close(step(head({2, 4})).tensor(0), floats({1, 1, 2}, {6, 6}));
  CHECK(step(head({2, 4})).tensor(2) == head({2, 4, 12}));
  check_close(step(head({2, 4, 99, 99})).tensor(0), floats({1, 1, 2}, {6, 6}));
  CHECK(step(head({2, 4, 99, 99})).tensor(2) == head({2, 4, 12, 99}));
  check_close(step(head({2, 4}), {{"local_window_size", 2}}).tensor(0), floats({1, 1, 2}, {8, 8}));
  check_close(step(head({2, 4}), {{"smooth_softmax", 1}}).tensor(0), floats({1, 1, 2}, {4.5, 4.5}));
  CHECK_THROWS_WITH(step(head({2, 4}), {{"sliding_window_cache", 1}}), says("sliding_window_cache is not supported"));
}

TEST_CASE("the fused norms add, normalize and scale") {
  const auto pair = [](float a, float b) { return floats({1, 1, 2}, {a, b}); };
  const Tensor gain = floats({2, 3});
  const auto skip =
      microsoft("SkipLayerNormalization", {pair(1, 2), pair(0, 4), gain, floats({10, 10}), floats({0, 1})}, {}, 4);
  check_close(skip.tensor(0), pair(8, 13));
  CHECK(skip.tensor(3) == pair(1, 7));
  check_close(microsoft("SkipSimplifiedLayerNormalization", {pair(1, 2), pair(0, 5), gain}).tensor(), pair(0.4, 4.2));
  check_close(run("SimplifiedLayerNormalization", {pair(1, 7), gain}), pair(0.4, 4.2));
  const Tensor one = int32s({1, 1}, {1});
  const auto embedded = microsoft("EmbedLayerNormalization",
                                  {one, {}, counting({2, 2}), floats({1, 2}, {5, 0}), {}, gain, gain, one}, {}, 3);
  check_close(embedded.tensor(0), pair(4, 0));
  CHECK(embedded.tensor(1) == int32s({1}, {1}));
  CHECK(embedded.tensor(2) == pair(7, 3));
}

TEST_CASE("the fused activations and products") {
  constexpr float gelu_of_one = 0.8413447F;
  check_close(microsoft("Gelu", {floats({1})}).tensor(), floats({gelu_of_one}));
  check_close(microsoft("BiasGelu", {floats({3}), floats({-2})}).tensor(), floats({gelu_of_one}));
  check_close(microsoft("FastGelu", {floats({1})}).tensor(), floats({0.841192F}));
  check_close(microsoft("QuickGelu", {floats({1})}).tensor(), floats({1 / (1 + std::exp(-1.702F))}));
  check_close(microsoft("BiasSplitGelu", {floats({2, 0}), floats({1, 1})}).tensor(), floats({3 * gelu_of_one}));
  const Tensor square = counting({2, 2});
  CHECK(microsoft("FusedMatMul", {square, square}, {{"transA", 1}, {"alpha", 2.F}}).tensor() ==
        floats({2, 2}, {8, 12, 12, 20}));
  CHECK(microsoft("FusedGemm", {square, square},
                  {{"alpha", -1.F}, {"activation", "LeakyRelu"}, {"activation_alpha", 0.5F}})
            .tensor() == floats({2, 2}, {-1, -1.5, -3, -5.5}));
  CHECK(microsoft("FusedConv", {head({1, 2, 3}), head({2}), floats({1}), head({0, -1, 0})},
                  {{"activation", "Clip"}, {"activation_params", std::vector{3.5F, 6.F}}})
            .tensor() == head({3.5, 4, 6}));
}

}  // namespace sprat::test
