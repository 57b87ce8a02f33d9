// Folding into weights, moving arithmetic and Slices, and grouping into Fused nodes.
#include <catch2/catch_test_macros.hpp>
#include <limits>

#include "graph/optimize.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/reductions/normalize.hpp"
#include "ops/sampling/resize.hpp"
#include "ops/windows/conv.hpp"
#include "tests/support/graphs.hpp"

namespace sprat::test {
namespace {

// The formula is applied to a convolution's output, of shape [1, 3, 3, 3].
std::string after_conv(const std::function<Value(Builder& b, Value y)>& formula) {
  return optimized([&](Builder& b) { return formula(b, b.conv(b.input({1, 2, 5, 5}), 3)); });
}

TEST_CASE("a factor after large weights moves ahead of the bias, and the weights are not copied") {
  const auto scaled = [](const Extents& factor) {
    return optimized([&](Builder& b) {
      return (b.linear(b.input({2, 40}), 2000) + b.weights({2000})) * b.weights(factor) + b.weights({2000});
    });
  };
  CHECK(scaled({2000}) == "MatMul+Mul+Add");
  CHECK(scaled({}) == "MatMul+Mul+Add");
}

TEST_CASE("BatchNormalization folds into a convolution and its bias") {
  CHECK(after_conv([](Builder& b, Value y) {
          const Value variance = b.weights({3}) + 2;
          return b.call("BatchNormalization",
                        {y + b.weights({3, 1, 1}), b.weights({3}), b.weights({3}), b.weights({3}), variance});
        }) == "Conv+Add");
}

TEST_CASE("only finite factors of whole channels fold") {
  CHECK(after_conv([](Builder&, Value y) { return y / 3; }) == "Conv");
  CHECK(after_conv([](Builder& b, Value y) { return b.weights({1, 3, 1, 1}) * y; }) == "Conv");
  CHECK(after_conv([](Builder& b, Value y) { return y * b.weights({3, 1}); }) == "Conv+Mul");
  CHECK(after_conv([](Builder& b, Value y) { return y * b.weights({3, 1, 1, 1}); }) == "Conv Mul");
  CHECK(after_conv([](Builder&, Value y) { return y * std::numeric_limits<double>::infinity(); }) == "Conv+Mul");
  CHECK(after_conv([](Builder&, Value y) { return relu(y) * -2; }) == "Conv+Clamp+Mul");
  CHECK(after_conv([](Builder& b, Value y) { return (y + b.input({1, 3, 3, 3})) * 3; }) == "Conv+Add+Mul");
  CHECK(after_conv([](Builder& b, Value y) { return b.output(y) * 3; }) == "Conv Mul");
}

TEST_CASE("a divisor stays out of weights that count, so that a full window gives exactly 1") {
  CHECK(optimized([](Builder& b) {
          const Value ones = b.graph().constant(Tensor::of({41, 1}, std::vector(41, 1.0F)));
          const Value mask = cast(compute(Function::less, {b.input({2, 41}), b.number(5)}), Element::f32);
          return apply(Function::floor, emit(MatMul{}, {mask, ones}) / 41);
        }) == "Less Cast MatMul+Div+Floor");
}

TEST_CASE("factors fold into every layout of weights") {
  CHECK(optimized([](Builder& b) { return b.linear(b.input({2, 5}), 19) * b.weights({19}); }) == "MatMul");
  CHECK(optimized([](Builder& b) {
          return emit(MatMul{true}, {b.input({4, 19}), b.weights({2, 4, 19})}) * b.weights({4});
        }) == "MatMul");
  CHECK(optimized([](Builder& b) {
          const ConvTranspose op{square_window(2), 2, {0, 0}};
          return emit(op, {b.input({1, 4, 2, 2}), b.weights({4, 3, 2, 2})}) * b.weights({6, 1, 1});
        }) == "ConvTranspose");
  CHECK(optimized([](Builder& b) { return b.linear(b.input({4, 4}), 4) * b.weights({4, 1}); }) == "MatMul+Mul");
}

TEST_CASE("tied weights are not copied") {
  CHECK(optimized([](Builder& b) {
          const Value weights = b.weights({130, 130});
          return emit(MatMul{}, {emit(MatMul{}, {b.input({1, 130}), weights}), weights}) * 0.01;
        }) == "MatMul MatMul+Mul");
}

TEST_CASE("constants that round a number are not merged") {
  CHECK(optimized([](Builder& b) { return b.input({9}) + 12582912 + -12582912; }).find("Add") == 0);
}

TEST_CASE("arithmetic passes a view to join an epilogue") {
  CHECK(optimized([](Builder& b) {
          const Dim n = Dim::symbol();
          const Value residual = b.input({n, 2, 4});
          const Value y = reshape(b.linear(b.input({n * 2, 5}), 4), {n, 2, 4});
          return relu(y + b.weights({1, 1, 4})) + residual;
        }) == "Reshape MatMul+Add+Clamp+Add Reshape");
  CHECK(optimized([](Builder& b) {
          const Value y = transpose(b.linear(b.input({1, 3, 3, 5}), 3) + b.weights({3}), {0, 3, 1, 2});
          return b.input({1, 3, 3, 3}) + b.weights({3, 1, 1}) * y;
        }) == "Transpose MatMul+Add+Add Transpose");
  CHECK(optimized([](Builder& b) { return reshape(b.linear(b.input({3, 5}), 4), {4, 3}) + b.weights({3}); }) ==
        "MatMul Reshape Add");
  CHECK(optimized([](Builder& b) { return relu(transpose(b.input({3, 5}), {1, 0})); }) == "Transpose Clamp");
}

TEST_CASE("a transformer layer computes only the token that is read") {
  Builder built;
  const Recipe layer = [](Builder& b) {
    const Dim n = Dim::symbol();
    const Value x = b.input({n, 7, 4});
    const auto heads = [&] { return transpose(reshape(b.linear(x, 4), {n, 7, 2, 2}), {0, 2, 1, 3}); };
    const Value mixed = emit(Attention{}, {heads(), heads(), heads(), b.input({7, 7})});
    const Value h = x + b.linear(reshape(transpose(mixed, {0, 2, 1, 3}), {n, 7, 4}), 4);
    const Value y = h + b.linear(relu(b.linear(emit(Normalize{2, 1e-5}, {h}), 8) + b.weights({8})), 4);
    return emit(Gather{1}, {y, b.integer(2)});
  };
  optimized(layer);
  built.output(layer(built));
  optimize(built.graph());
  int full_products = 0;
  for (const Node* node : built.graph().nodes()) {
    full_products += node->outputs[0].rank() == 3 && node->outputs[0].shape()[1] == 7 ? 1 : 0;
  }
  CHECK(full_products == 2);  // Keys and values.
}

TEST_CASE("arithmetic passes a Concat if each part has an epilogue for it") {
  const auto activated = [](bool is_all_computed) {
    return optimized([&](Builder& b) {
      const Value x = b.input({1, 2, 5, 5});
      const Values parts{b.conv(x, 3), is_all_computed ? b.conv(x, 4) : b.input({1, 4, 3, 3})};
      return relu(emit(Concat{1}, parts) + b.weights({7, 1, 1}));
    });
  };
  CHECK(activated(true) == "Conv+Add+Clamp Conv+Add+Clamp Concat");
  CHECK(activated(false) == "Conv Concat Add+Clamp");
}

TEST_CASE("a 1x1 convolution goes ahead of a Resize that enlarges") {
  const auto mixed = [](float scale, int64_t kernel) {
    return optimized([&](Builder& b) {
      const Value small = b.input({1, 3, 4, 4});
      const Value scales = small.emitter().constant(Tensor::of({4}, std::vector{1.0F, 1.0F, scale, scale}));
      const Value resized = emit(Resize{.axes = all_axes(4), .mode = Resize::Mode::linear}, {small, scales});
      const Value all = emit(Concat{1}, {b.input(resized.shape()), resized});
      return emit(Conv{square_window(kernel)}, {all, b.weights({5, 6, kernel, kernel})});
    });
  };
  CHECK(mixed(2, 1) == "Conv Resize Conv+Add");
  CHECK(mixed(2, 3) == "Resize Concat Conv");
  CHECK(mixed(0.5, 1) == "Resize Concat Conv");
}

TEST_CASE("a Slice stays after what mixes its rows, or is read whole") {
  CHECK(optimized([](Builder& b) { return slice(b.linear(b.input({4, 4}), 4), 0, 1, 2); }) == "Slice MatMul");
  CHECK(optimized([](Builder& b) { return slice(b.output(relu(b.input({4, 4}))), 0, 1, 2); }) == "Clamp Slice");
  CHECK(optimized([](Builder& b) { return slice(emit(Softmax{0}, {b.input({4, 4})}), 0, 1, 2); }) == "Softmax Slice");
  CHECK(optimized([](Builder& b) { return slice(emit(Normalize{0, 1}, {b.input({4, 4})}), 0, 1, 2); }) ==
        "Normalize Slice");
  CHECK(optimized([](Builder& b) { return slice(reshape(b.input({4, 2, 3}), {2, 4, 3}), 1, 1, 2); }) ==
        "Reshape Slice");
  CHECK(optimized([](Builder& b) { return slice(b.input({3, 2}) + b.input({Dim::symbol(), 2}), 0, 1, 2); }) ==
        "Add Slice");
  CHECK(after_conv([](Builder&, Value y) { return slice(relu(y), 1, 0, 2); }) == "Conv+Clamp Slice");
}

TEST_CASE("an epilogue takes all that has its head's shape and is not needed outside") {
  CHECK(after_conv([](Builder& b, Value y) { return relu(b.input({1, 3, 3, 3}) + (y + b.weights({3, 1, 1}))); }) ==
        "Conv+Add+Add+Clamp");
  CHECK(after_conv([](Builder&, Value y) { return y * apply(Function::tanh, apply(Function::softplus, y)); }) ==
        "Conv+Softplus+Tanh+Mul");
  CHECK(after_conv([](Builder& b, Value y) { return relu(b.output(y + 1)); }) == "Conv+Add Clamp");
  CHECK(after_conv([](Builder& b, Value y) { return relu(y + b.input({Dim::symbol(), 1, 1, 1})); }) ==
        "Conv Add+Clamp");
  CHECK(after_conv([](Builder&, Value y) { return relu(y) + emit(Softmax{1}, {relu(y)}); }) ==
        "Conv+Clamp Softmax Add");
  CHECK(optimized([](Builder& b) {
          return apply(Function::neg, emit(MatMul{}, {b.input({2, 2}, Element::f64), b.input({2, 2}, Element::f64)}));
        }) == "MatMul Neg");
}

TEST_CASE("a residual Add joins the later of its producers") {
  CHECK(optimized([](Builder& b) {
          const Value x = b.input({2, 4});
          return relu(b.linear(x, 4) + b.linear(relu(b.linear(x, 4)), 4));
        }) == "MatMul+Clamp MatMul MatMul+Add+Clamp");
}

TEST_CASE("chains leave out smaller nodes, and split at a program's limits") {
  CHECK(optimized([](Builder& b) { return relu(b.input({3, 4}) * apply(Function::exp, b.input({4}))); }) ==
        "Exp Mul+Clamp");
  CHECK(optimized([](Builder& b) {
          Value sum = b.input({2});
          for (int i = 0; i < 9; ++i) sum = sum + b.input({2});
          return sum;
        }) == "Add+Add Add+Add+Add+Add+Add+Add+Add");
}

TEST_CASE("a chain spans free sizes that may differ") {
  CHECK(optimized([](Builder& b) { return relu(b.input({Dim::symbol()})) + b.input({Dim::symbol()}); }) == "Clamp+Add");
}

TEST_CASE("Slices that could each pass all the nodes before them stop in time") {
  Builder b;
  Value x = b.input({500, 2});
  for (int i = 1; i < 500; ++i) x = slice(apply(Function::neg, x), 0, 1, 500);
  b.output(x);
  optimize(b.graph());
  CHECK(b.graph().value_count() < 150'000);
  CHECK(b.graph().outputs()[0].value.shape() == Shape{1, 2});
}

TEST_CASE("a fused node stands for all the nodes that went into it") {
  Builder b;
  b.graph().set_origins({"conv"});
  const Value y = b.conv(b.input({1, 2, 5, 5}), 3);
  b.graph().set_origins({"scale"});
  const Value scaled = y * 3;
  b.graph().set_origins({"relu"});
  b.output(relu(scaled));
  optimize(b.graph());
  CHECK(b.graph().nodes().at(0)->origins == std::vector<std::string>{"conv", "scale", "relu"});
}

}  // namespace
}  // namespace sprat::test
