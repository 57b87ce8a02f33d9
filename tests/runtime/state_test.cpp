// A state gives what feeding outputs back by hand gives, and copies no cache.
#include "runtime/state.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "ops/algebra/matmul.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "tests/support/subject.hpp"

namespace sprat::test {
namespace {

using Catch::Matchers::ContainsSubstring;

// Takes keys, values and new tokens. Gives the longer keys and values, and what the tokens attend to.
Value decoder(Builder& b) {
  const Dim batch = Dim::symbol("batch");
  const Dim tokens = Dim::symbol("tokens");
  const Shape past{batch, 2, Dim::symbol(), 8};
  const Value past_keys = b.input(past);
  const Value past_values = b.input(past);
  const Value x = b.input({batch, tokens, 16});
  const auto heads = [&] { return transpose(reshape(b.linear(x, 16), {batch, tokens, 2, 8}), {0, 2, 1, 3}); };
  const Value keys = b.output(emit(Concat{2}, {past_keys, relu(heads())}));
  const Value values = b.output(emit(Concat{2}, {past_values, heads()}));
  return emit(Attention{0.1F}, {heads(), keys, values});
}

const std::vector<Feedback> first_two{{"0", "0"}, {"1", "1"}};

Tensor step(State& state, const Tensor& x, std::vector<StepTime>* profile = nullptr) {
  Tensor output;
  state.run({&x, 1}, {&output, 1}, profile);
  return output;
}

TEST_CASE("a cache that grows in place equals one that is fed by hand, whether or not it has room") {
  const Subject subject(decoder);
  State state(subject.model(), first_two, GENERATE(0, 4, 100));
  for (const int64_t batch : {3, 1}) {
    std::vector<Tensor> by_hand(2, Tensor(Element::f32, {batch, 2, 0, 8}));
    for (const int64_t tokens : {3, 1, 1, 0, 40, 1, 2}) {
      const Tensor x = Random(tokens).tensor({batch, tokens, 16});
      by_hand = subject.run({by_hand[0], by_hand[1], x});
      check_close(step(state, x), by_hand[2]);
      check_close(state.read("0"), by_hand[0]);
      check_close(state.read("1"), by_hand[1]);
    }
    state.reset();
  }
}

TEST_CASE("a run with a state does not copy the old cache") {
  const Subject subject(decoder);
  const Tensor past = Random(1).tensor({2, 2, 30, 8});
  const Tensor x = Random(2).tensor({2, 1, 16});
  const auto copies = [](const std::vector<StepTime>& steps) {
    return std::ranges::count(steps, "copy", &StepTime::kernel);
  };
  std::vector<StepTime> plain;
  const std::vector<Tensor> wanted = subject.run({past, past, x}, &plain);

  State state(subject.model(), first_two, 64);
  state.write("0", past);
  state.write("1", past);
  std::vector<StepTime> in_place;
  check_close(step(state, x, &in_place), wanted[2]);
  CHECK(copies(in_place) == copies(plain) - 2);
  CHECK(std::ranges::count(in_place, "Concat", &StepTime::operation) <= 2);  // The new keys and values.
}

TEST_CASE("other pairs swap, and so does a cache that a later stage reads") {
  const Subject subject([](Builder& b) {
    const Value sum = b.input({2});
    const Value history = b.input({Dim::symbol()});
    const Value x = b.input({2});
    b.output(sum + x);
    return b.call("SequenceConstruct", {b.output(emit(Concat{0}, {history, x}))});
  });
  State state(subject.model(), first_two, 8);
  const Tensor first = step(state, Tensor::of<float>({2}, {1, 2}));
  const Tensor sum = state.read("0");
  for (int i = 0; i < 2; ++i) step(state, Tensor::of<float>({2}, {3, 4}));
  CHECK(first.items()[0] == Tensor::of<float>({2}, {1, 2}));
  CHECK(sum == Tensor::of<float>({2}, {1, 2}));
  CHECK(state.read("0") == Tensor::of<float>({2}, {7, 10}));
  CHECK(state.read("1") == Tensor::of<float>({6}, {1, 2, 3, 4, 3, 4}));
}

TEST_CASE("a state names bad pairs and values, and survives a run that fails") {
  const Subject subject(decoder);
  const auto paired = [&](const std::vector<Feedback>& pairs) { return State(subject.model(), pairs, 8); };
  CHECK_THROWS_WITH(paired({{"past", "0"}}), "the model has no input 'past'");
  CHECK_THROWS_WITH(paired({{"0", "0"}, {"1", "0"}}), "the output '0' is in two pairs");
  CHECK_THROWS_WITH(State(subject.model(), first_two, -1), ContainsSubstring("capacity"));

  State state = paired(first_two);
  CHECK_THROWS_WITH(state.read("2"), "the state feeds no input '2'");
  CHECK_THROWS_WITH(state.write("0", Random(1).tensor({2})), ContainsSubstring("must have the shape"));
  step(state, Random(1).tensor({1, 3, 16}));
  const Tensor before = state.read("0");
  CHECK_THROWS_WITH(step(state, Random(1).tensor({2, 1, 16})), ContainsSubstring("'batch'"));
  CHECK(state.read("0") == before);
}

}  // namespace
}  // namespace sprat::test
