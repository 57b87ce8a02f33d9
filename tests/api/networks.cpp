#include "tests/api/networks.hpp"

#include <cmath>
#include <numeric>
#include <random>

namespace sprat::test {
namespace {

Value weights(Builder graph, const std::vector<int64_t>& shape) {
  return graph.constant(noise(std::accumulate(shape.begin(), shape.end(), 1L, std::multiplies()), 0.1F), shape);
}

Value linear(const Builder& graph, const Value& x) {
  return node("MatMul", {x, weights(graph, {width, width})}) + weights(graph, {width});
}

Value input_of(Builder& graph) { return graph.input("x", Element::f32, {"rows", width}); }

Value attend(const Value& queries, const Value& keys) {
  const Value scores = node("MatMul", {queries, node("Transpose", {keys})}) * 0.125;
  return node("MatMul", {node("Softmax", {scores}), keys});
}

}  // namespace

Floats noise(int64_t count, float size) {
  std::minstd_rand engine(count);
  Floats numbers(count);
  for (float& number : numbers) number = std::uniform_real_distribution(-size, size)(engine);
  return numbers;
}

Builder convolutional() {
  Builder graph;
  const Attributes padded{{"pads", std::vector<int64_t>(4, 1)}};
  const Value image = node("Reshape", {input_of(graph), Integers{1, 32, -1, 16}});
  const Value dense =
      node("Relu", {node("Conv", {image, weights(graph, {32, 32, 3, 3}), weights(graph, {32})}, padded)});
  const Value planes = node("Conv", {dense, weights(graph, {32, 1, 1, 3})}, {{"group", 32}});
  const Value pooled = node("MaxPool", {planes}, {{"kernel_shape", std::vector<int64_t>{1, 2}}});
  graph.output("y", node("ConvTranspose", {pooled, weights(graph, {32, 8, 3, 3})}));
  return graph;
}

Builder transformer() {
  Builder graph;
  const Value x = node("LayerNormalization", {input_of(graph), weights(graph, {width})});
  graph.output("y", x + node("Gelu", {attend(linear(graph, x), x)}));
  return graph;
}

Builder branching() {
  Builder graph;
  const Value x = input_of(graph);
  Builder many = graph.body();
  many.output("", linear(many, x));
  Builder few = graph.body();
  few.output("", node("Add", {x, weights(few, {width})}));
  const Value has_many = node("Greater", {node("Size", {x}), 16 * width});
  const Value chosen = node("If", {has_many}, {{"then_branch", many}, {"else_branch", few}});

  Builder trip = graph.body();
  trip.input("", Element::i64, {});
  trip.output("", trip.input("", Element::boolean, {}));
  trip.output("", node("Tanh", {linear(trip, trip.input("", Element::f32, {"rows", width}))}));
  const Value looped = node("Loop", {Integers(2), {}, chosen}, {{"body", trip}});

  const Value halves = node("SplitToSequence", {looped, Integers(width / 2)}, {{"axis", 1}});
  const Value stacked = node("ConcatFromSequence", {halves}, {{"axis", 0}});
  graph.output("y", node("Compress", {stacked, node("Greater", {node("Reshape", {x, Integers{-1}}), 0})}));
  return graph;
}

Builder decoder() {
  Builder graph;
  const Value x = input_of(graph);
  const Value past = graph.input("past", Element::f32, {"length", width});
  const Value present = node("Concat", {past, linear(graph, x)}, {{"axis", 0}});
  graph.output("y", attend(x, present));
  graph.output("present", present);
  return graph;
}

View rows_of_noise(int64_t rows) {
  static const Floats numbers = noise(128 * width);
  return view(numbers.data(), {rows, width});
}

Floats answer(const Model& model, int64_t rows, const RunOptions& options) {
  return contents(model.run({rows_of_noise(rows)}, options)[0]);
}

bool are_close(const Floats& got, const Floats& wanted) {
  const auto is_close = [](float a, float b) { return std::abs(a - b) <= 1e-5F * (1 + std::abs(b)); };
  return std::equal(got.begin(), got.end(), wanted.begin(), wanted.end(), is_close);
}

}  // namespace sprat::test
