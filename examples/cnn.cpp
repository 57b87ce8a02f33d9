// Builds a small residual CNN in code, runs it on a batch of two pictures, and saves it as an ONNX file.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>
#include <sprat/builder.hpp>
#include <vector>

// Stands in for trained weights.
sprat::Value weights(sprat::Builder& graph, const std::vector<int64_t>& shape) {
  static std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): each run should be the same.
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  std::normal_distribution<float> normal(0, std::sqrt(2.0F * shape[0] / count));
  std::vector<float> values(count);
  std::generate(values.begin(), values.end(), [&] { return normal(random); });
  return graph.constant(values, shape);
}

sprat::Builder network() {
  sprat::Builder graph;
  auto image = graph.input("image", sprat::Element::f32, {"batch", 3, 32, 32});

  auto x = (image - 0.5) / 0.25;
  x = relu(conv(x, weights(graph, {16, 3, 3, 3}), {.strides = {2, 2}, .pads = {1, 1, 1, 1}}));
  x += relu(conv(x, weights(graph, {16, 1, 3, 3}), {.pads = {1, 1, 1, 1}, .group = 16}));
  x = max_pool(x, {.kernel_shape = {2, 2}, .strides = {2, 2}});
  std::cout << "features: " << to_string(x) << '\n';  // float32[batch, 16, 8, 8]

  auto logits = gemm(flatten(global_average_pool(x)), weights(graph, {10, 16}), {}, {.transB = true});
  graph.output("probabilities", softmax(logits));
  return graph;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: cnn OUTPUT.onnx\n";
    return 2;
  }
  try {
    const sprat::Builder graph = network();
    std::vector<float> pixels(2 * 3 * 32 * 32);
    for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<float>(i % 251) / 250;

    const auto model = graph.compile({.threads = 2});
    const auto outputs = model.run({{"image", sprat::view(pixels, {2, 3, 32, 32})}});
    graph.save(argv[1]);

    std::cout << "probabilities:";
    for (const float probability : outputs["probabilities"].values<float>()) std::cout << ' ' << probability;
    std::cout << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
