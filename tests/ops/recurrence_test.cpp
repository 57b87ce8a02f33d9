// RNN, GRU and LSTM. Most cases use linear activations, so that the wanted values can be worked out on paper.
#include "ops/recurrent/recurrence.hpp"

#include <cmath>

#include "tests/ops/calls.hpp"

namespace sprat::test {
namespace {

Attributes linear(int activations, Attributes others = {}) {
  others["activations"] = std::vector<std::string>(activations, "Affine");
  return others;
}

Tensor lengths(const std::vector<int32_t>& values) { return Tensor::of({std::ssize(values)}, values); }

}  // namespace

TEST_CASE("an RNN runs each row to its own length, in both directions") {
  const Tensor x = floats({3, 2, 1}, {1, 4, 2, 5, 3, 6});
  const auto rnn = lowered("RNN", {x, floats({2, 1, 1}, {1, 1}), floats({2, 1, 1}, {10, 10}), {}, lengths({3, 2})},
                           linear(2, {{"direction", "bidirectional"}}), newest_opset, 2);
  CHECK(rnn.tensor(0) == floats({3, 2, 2, 1}, {1, 4, 321, 54, 12, 45, 32, 5, 123, 0, 3, 0}));
  CHECK(rnn.tensor(1) == floats({2, 2, 1}, {123, 45, 321, 54}));
}

TEST_CASE("a recurrence may have its batch first, and a row of no length keeps its state") {
  const Tensor one = floats({1, 1, 1}, {1});
  const auto rnn = lowered(
      "RNN", {counting({2, 2, 1}), one, one, floats({1, 2}, {10, 100}), lengths({2, 0}), floats({2, 1, 1}, {5, 7})},
      linear(1, {{"layout", 1}}), newest_opset, 2);
  CHECK(rnn.tensor(0) == floats({2, 2, 1, 1}, {115, 226, 0, 0}));
  CHECK(rnn.tensor(1) == floats({2, 1, 1}, {226, 7}));
}

TEST_CASE("a GRU resets before or after its product") {
  // The update gate is 0.25 and the reset gate 0.5.
  const std::vector<Input> inputs{floats({1, 1, 1}, {1}),
                                  floats({1, 3, 1}, {0.25, 0.5, 1}),
                                  floats({1, 3, 1}, {0, 0, 3}),
                                  floats({1, 6}, {0, 0, 0, 0, 0, 8}),
                                  {},
                                  floats({1, 1, 1}, {4})};
  CHECK(run("GRU", inputs, linear(2)).get<float>(0) == 0.75F * (1 + 6 + 8) + 1);
  CHECK(run("GRU", inputs, linear(2, {{"linear_before_reset", 1}})).get<float>(0) == 0.75F * (1 + 10) + 1);
}

TEST_CASE("an LSTM peeps, couples and clips") {
  const Tensor one = floats({1, 1, 1}, {1});
  std::vector<Input> inputs{one, floats({1, 4, 1}, {2, 3, 5, 7}), floats({1, 4, 1}, {0, 0, 0, 0}), {}, {}, {}, one};
  CHECK(run("LSTM", inputs, linear(3)).get<float>(0) == 3 * (5 + 2 * 7));
  CHECK(run("LSTM", inputs, linear(3, {{"input_forget", 1}})).get<float>(0) == 3 * (-1 + 2 * 7));
  CHECK(run("LSTM", inputs, linear(3, {{"clip", 4.F}})).get<float>(0) == 3 * (4 + 2 * 4));
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  const auto usual = static_cast<float>(sigmoid(3) * std::tanh(sigmoid(5) + sigmoid(2) * std::tanh(7)));
  check_close(run("LSTM", inputs), floats({1, 1, 1, 1}, {usual}));
  inputs.emplace_back(floats({1, 3}, {1, 2, 3}));
  const auto peeping = lowered("LSTM", inputs, linear(3), newest_opset, 3);
  CHECK(peeping.tensor(2).get<float>(0) == 8 + 3 * 7);
  CHECK(peeping.tensor(1).get<float>(0) == (3 + 2 * 29) * 29);
}

TEST_CASE("only the activations that have parameters consume them") {
  const Attributes attributes{{"direction", "bidirectional"},
                              {"activations", std::vector<std::string>{"Relu", "LeakyRelu"}},
                              {"activation_alpha", std::vector{0.5F}}};
  const Tensor ones = floats({2, 1, 1}, {1, 1});
  CHECK(run("RNN", {floats({1, 1, 1}, {-4}), ones, ones}, attributes) == floats({1, 2, 1, 1}, {0, -2}));
}

TEST_CASE("recurrences take free sizes, and name what is wrong") {
  const Dim steps = Dim::symbol();
  const Dim batch = Dim::symbol();
  CHECK(lowered("GRU", {variable({steps, batch, 2}), counting({1, 9, 2}), counting({1, 9, 3})}).shape() ==
        Shape{steps, 1, batch, 3});
  const Tensor one = floats({1, 1, 1}, {1});
  CHECK_THROWS_WITH(run("RNN", {one, one, one, {}, lengths({2})}), says("must be from 0 to 1"));
  CHECK_THROWS_WITH(run("GRU", {one, one, one}), says("W has the shape [1, 1, 1], but must have [1, 3, 1]"));
  CHECK_THROWS_WITH(run("RNN", {one, one, one}, linear(3)), says("there are 3 activations"));
}

}  // namespace sprat::test
