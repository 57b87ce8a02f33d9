// One step of gradient descent on a convolution's weights. Finite differences of the loss check the gradient.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <sprat/builder.hpp>
#include <vector>

using Numbers = std::vector<double>;

Numbers wave(size_t count, double frequency) {
  Numbers values(count);
  for (size_t i = 0; i < count; ++i) values[i] = std::sin(frequency * static_cast<double>(i)) / 2;
  return values;
}

// From the weights to the loss, its gradient, and the weights after one step.
sprat::Model trainer() {
  sprat::Builder graph;
  auto w = graph.input("w", sprat::Element::f64, {4, 3, 3, 3});
  auto x = graph.constant(wave(2 * 3 * 8 * 8, 0.7), {2, 3, 8, 8});
  auto target = graph.constant(wave(2 * 4 * 4 * 4, 1.3), {2, 4, 4, 4});

  const sprat::ConvParams same{.pads = {1, 1, 1, 1}};
  const sprat::PoolParams halve{.kernel_shape = {2, 2}, .strides = {2, 2}};
  auto hidden = tanh(conv(x, w, same));
  auto miss = average_pool(hidden, halve) - target;
  graph.output("loss", reduce_sum(miss * miss) / 2);

  auto d_hidden = average_pool_grad(hidden, miss, halve);
  auto d_w = conv_grad_weight(x, d_hidden * (1 - hidden * hidden), shape_of(w), same);
  graph.output("gradient", d_w);
  graph.output("next", w - 0.01 * d_w);
  return graph.compile();
}

int main() {
  try {
    const sprat::Model model = trainer();
    const auto run = [&](const Numbers& weights) { return model.run({sprat::view(weights, {4, 3, 3, 3})}); };
    const auto loss = [](const sprat::Outputs& outputs) { return outputs["loss"].values<double>()[0]; };
    const Numbers weights = wave(4 * 3 * 3 * 3, 2.1);
    const sprat::Outputs step = run(weights);

    constexpr double nudge = 1e-6;
    double worst = 0;
    for (size_t i = 0; i < weights.size(); ++i) {
      Numbers above = weights;
      Numbers below = weights;
      above[i] += nudge;
      below[i] -= nudge;
      const double slope = (loss(run(above)) - loss(run(below))) / (2 * nudge);
      worst = std::max(worst, std::abs(slope - step["gradient"].values<double>()[i]));
    }
    std::cout << "largest difference from finite differences: " << worst << '\n';
    std::cout << "loss before: " << loss(step) << '\n';
    std::cout << "loss after: " << loss(model.run({step["next"]})) << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
