// Activations, normalizations and attention, in the spellings of exporters, and their near misses.
#include <catch2/catch_test_macros.hpp>
#include <limits>

#include "ops/algebra/matmul.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/reductions/normalize.hpp"
#include "ops/reductions/reduce.hpp"
#include "tests/support/graphs.hpp"

namespace sprat::test {
namespace {

using enum Function;

constexpr double infinity = std::numeric_limits<double>::infinity();

std::string of_x(const std::function<Value(Value x)>& formula) {
  return optimized([&](Builder& b) { return formula(b.input({4, 4})); });
}

std::string name(Function function) { return std::string(Pointwise{function}.name()); }
bool has(const std::string& outline, const std::string& part) { return outline.find(part) != std::string::npos; }
Value power(Value x, double exponent) { return emit(Pointwise{pow}, {x, scalar_like(x, exponent)}); }
Value clip(Value x, double high) { return emit(Pointwise{clamp, 0, high}, {x}); }

TEST_CASE("GELU") {
  const auto curve = [](Value x) { return apply(erf, x / 1.4142135) + 1; };
  CHECK(of_x([&](Value x) { return x * curve(x) * 0.5; }) == name(gelu));
  CHECK(of_x([&](Value x) { return x * (scalar_like(x, 0.5) * curve(x)); }) == name(gelu));
  CHECK(of_x([&](Value x) { return curve(x) * (x / 2); }) == name(gelu));
  CHECK(of_x([](Value x) { return x * (apply(erf, x * 0.70710678) * 0.5 + 0.5); }) == name(gelu));
  CHECK(has(of_x([](Value x) { return x * (apply(erf, x / 1.4) + 1) * 0.5; }), "Erf"));
  CHECK(has(of_x([&](Value x) { return relu(x) * curve(x) * 0.5; }), "Erf"));
  CHECK(has(of_x([&](Value x) { return x * curve(x) * reshape(scalar_like(x, 0.5), {1, 1, 1}); }), "Erf"));
}

TEST_CASE("GELU by tanh") {
  const auto gated = [](Value x, Value inner) { return x * 0.5 * (apply(tanh, inner) + 1); };
  CHECK(of_x([&](Value x) { return gated(x, (x + power(x, 3) * 0.044715) * 0.797885); }) == name(gelu_tanh));
  CHECK(of_x([&](Value x) { return gated(x, x * 0.7978845608 * (x * 0.044715 * x + 1)); }) == name(gelu_tanh));
  CHECK(has(of_x([&](Value x) { return gated(x, (x + power(x, 2) * 0.044715) * 0.797885); }), "+Tanh+"));
}

TEST_CASE("SiLU") {
  CHECK(of_x([](Value x) { return apply(sigmoid, x) * x; }) == name(silu));
  CHECK(of_x([](Value x) { return x / (apply(exp, apply(neg, x)) + 1); }) == name(silu));
  CHECK(optimized([](Builder& b) {
          const Value x = b.input({4});
          return x * b.output(apply(sigmoid, x));
        }) == "Sigmoid Mul");
}

TEST_CASE("hard swish and hard sigmoid") {
  CHECK(of_x([](Value x) { return x * emit(Pointwise{hard_sigmoid, 0.2, 0.5}, {x}); }) == name(hard_swish));
  CHECK(of_x([](Value x) { return x * clip(x + 3, 6) / 6; }) == name(hard_swish));
  CHECK(of_x([](Value x) { return x * (clip(x + 3, 6) * 0.1666667); }) == name(hard_swish));
  CHECK(of_x([](Value x) { return clip(x + 3, 6) / 6; }) == name(hard_sigmoid));
  CHECK(of_x([](Value x) { return x * clip(x + 3, 5) / 6; }) == "Add+Clamp+Mul+Div");
}

Value mean(Value x, const Extents& axes, bool keep_axes = true) {
  return emit(Reduce{Reduce::Kind::mean, keep_axes}, {x, x.emitter().constant(Tensor::list(axes))});
}

std::string layer_norm(const Extents& mean_axes, const Extents& variance_axes, bool keep_axes = true) {
  return of_x([&](Value x) {
    const Value centred = x - mean(x, mean_axes, keep_axes);
    return centred / apply(sqrt, mean(power(centred, 2), variance_axes, keep_axes) + 1e-5);
  });
}

TEST_CASE("LayerNorm") {
  CHECK(layer_norm({-1}, {1}) == "Normalize");
  CHECK(layer_norm({0, 1}, {0, 1}) == "Normalize");
  CHECK(layer_norm({0}, {1}) == "ReduceMean Sub Normalize");
  CHECK_FALSE(has(layer_norm({0}, {0}), "Normalize"));
  CHECK_FALSE(has(layer_norm({1}, {1}, false), "Normalize"));
}

TEST_CASE("RMSNorm") {
  const auto guarded = [](Value x) { return mean(power(x, 2), {-1}) + 1e-6; };
  CHECK(of_x([&](Value x) { return x * (scalar_like(x, 1) / apply(sqrt, guarded(x))) * 3; }) == "Normalize+Mul");
  CHECK(of_x([&](Value x) { return power(guarded(x), -0.5) * x; }) == "Normalize");
  CHECK_FALSE(has(of_x([&](Value x) { return relu(x) / apply(sqrt, guarded(x)); }), "Normalize"));
}

// q, k and v come as [batch, length, heads, size].
struct Heads {
  Builder& b;
  Dim batch = Dim::symbol();
  Dim length = Dim::symbol();
  Value q = transpose(b.input({batch, length, 2, 4}), {0, 2, 1, 3});
  Value k = b.input({batch, length, 2, 4});
  Value v = b.input({batch, 2, length, 4});

  Value kt() const { return transpose(k, {0, 2, 3, 1}); }
  Value mask(Element element = Element::f32) const { return b.input({batch, 1, length, length}, element); }
  Value scores() const { return emit(MatMul{}, {q, kt()}); }
  Value mix(Value weights) const { return emit(MatMul{}, {weights, v}); }
  Value attend(Value logits) const { return mix(emit(Softmax{3}, {logits})); }
};

std::string of_heads(const std::function<Value(const Heads& h)>& formula) {
  return optimized([&](Builder& b) { return formula(Heads{b}); });
}

TEST_CASE("attention takes its scale from any place") {
  const std::string fused = "Transpose Transpose Attention";
  CHECK(of_heads([](const Heads& h) { return h.attend(h.scores()); }) == fused);
  CHECK(of_heads([](const Heads& h) { return h.attend(h.mask() + h.scores() / 3); }) == fused);
  CHECK(of_heads([](const Heads& h) { return h.attend(emit(MatMul{}, {h.q * 0.3, h.kt()}) + 0); }) == fused);
  CHECK(of_heads([](const Heads& h) { return h.attend(emit(MatMul{}, {h.q * 0.7, h.kt() * 0.7})); }) == fused);
  CHECK(of_heads([](const Heads& h) {
          const Value flat = reshape(transpose(h.k, {0, 2, 1, 3}), {h.batch * 2, h.length, 4});
          const Value kt = reshape(transpose(flat, {0, 2, 1}), {h.batch, 2, 4, h.length});
          return h.attend(emit(MatMul{}, {h.q * 0.7, kt * 0.7}));
        }) == fused);
}

TEST_CASE("attention takes masks that add or choose") {
  CHECK(of_heads([](const Heads& h) {
          const Value mask = h.b.call("Where", {h.mask(Element::boolean), h.b.number(0), h.b.number(-infinity)});
          const Value weights = emit(Softmax{3}, {h.scores() + mask});
          return h.mix(h.b.call("Where", {apply(is_nan, weights), h.b.number(0), weights}));
        }) == "Transpose Transpose Where Attention");
  const auto filled = [](double filler) {
    return of_heads([=](const Heads& h) {
      return h.attend(h.b.call("Where", {h.mask(Element::boolean), h.b.number(filler), h.scores() * 0.3}));
    });
  };
  CHECK(has(filled(-3e38), "Attention"));
  CHECK(has(filled(-5), "Softmax"));
}

TEST_CASE("what only looks like attention stays") {
  CHECK(has(of_heads([](const Heads& h) { return h.mix(emit(Softmax{2}, {h.scores()})); }), "Softmax"));
  CHECK(has(of_heads([](const Heads& h) { return h.mix(h.b.output(emit(Softmax{3}, {h.scores()}))); }), "Softmax"));
  CHECK(has(optimized([](Builder& b) {
              const Value scores = emit(MatMul{}, {b.input({5, 4}), b.input({4, 6})}) * b.weights({6});
              return emit(MatMul{}, {emit(Softmax{1}, {scores}), b.input({6, 4})});
            }),
            "Softmax"));
}

TEST_CASE("attention takes a scale for each head") {
  CHECK(has(of_heads([](const Heads& h) { return h.attend(h.scores() * h.b.weights({2, 1, 1})); }), "Attention"));
}

TEST_CASE("a mask may stretch the scores of one query and one key") {
  CHECK(has(optimized([](Builder& b) {
              const Dim queries = Dim::symbol();
              const Dim keys = Dim::symbol();
              const Value scores = emit(MatMul{true}, {b.input({1, 4}), b.input({1, 4}) * 0.3});
              const Value weights = emit(Softmax{1}, {scores + b.input({queries, keys})});
              return emit(MatMul{}, {weights, b.input({keys, 4})});
            }),
            "Expand Attention"));
}

TEST_CASE("attention takes the masks of shifted windows") {
  const auto with_windows = [](const Shape& regrouped, const Extents& mask) {
    return optimized([&](Builder& b) {
      const Value scores = emit(MatMul{true}, {b.input({6, 2, 4, 8}), b.input({6, 2, 4, 8})}) + b.weights({2, 4, 4});
      const Value masked = reshape(reshape(scores, regrouped) + b.weights(mask), scores.shape());
      return emit(MatMul{}, {emit(Softmax{3}, {masked}), b.input({6, 2, 4, 8})});
    });
  };
  CHECK(has(with_windows({2, 3, 2, 4, 4}, {3, 1, 4, 4}), "Attention"));
  CHECK(has(with_windows({6, 2, 2, 8}, {2, 8}), "Softmax"));
}

TEST_CASE("a group norm keeps its channels and pixels apart, and takes its gain as an epilogue") {
  CHECK(optimized([](Builder& b) {
          const Value x = b.input({Dim::symbol(), 6, 5, 4});
          const Value normalized = emit(Normalize{2, 1e-5F}, {reshape(x, {x.shape()[0], 3, 40})});
          return reshape(normalized, x.shape()) * b.weights({6, 1, 1});
        }).find("Normalize+Mul") != std::string::npos);
}

}  // namespace
}  // namespace sprat::test
