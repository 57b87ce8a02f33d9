// Loops and sequences: what is known of their outputs, and what a run makes of them.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "graph/optimize.hpp"
#include "tests/support/subject.hpp"

namespace sprat::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Step = std::function<Value(Builder& body, Value x)>;

Value truth(Builder& b) { return b.graph().constant(Tensor::scalar(Element::boolean, 1)); }

// Applies `step` to `x` again and again. Gives the last value and, if it `scans`, the stack of those before it.
Values repeated(Builder& b, Value trips, Value x, const Step& step, bool scans = false) {
  Builder body;
  body.untyped_input();
  const Value before = body.untyped_input();
  body.output(truth(body));
  body.output(step(body, before));
  if (scans) body.output(before);
  const Loop loop{body.share(), {Loop::Carry::replaced}, std::vector<Loop::Scanned>(scans ? 1 : 0)};
  return b.graph().repeat(loop, {trips, truth(b), x});
}

Value squashed(Builder& b, Value x) { return b.call("Tanh", {b.call("MatMul", {x, b.weights({8, 8})})}); }
Value doubled(Builder& b, Value x) { return b.call("Concat", {x, x}, {{"axis", int64_t{0}}}); }
Value raised(Builder& b, Value x) { return b.call("Unsqueeze", {x, b.list({0})}); }
Tensor count(int64_t trips) { return Tensor::of<int64_t>({}, {trips}); }

TEST_CASE("a Loop's outputs keep the sizes that no trip changes") {
  Builder b;
  const Dim rows = Dim::symbol("rows");
  const Value x = b.input({rows, 8});
  const Values steady = repeated(b, b.integer(5), x, squashed, true);
  CHECK(steady[0].shape() == Shape{rows, 8});
  CHECK(steady[1].shape() == Shape{5, rows, 8});

  const Shape growing = repeated(b, b.integer(5), x, doubled)[0].shape();
  CHECK((growing[0].is_symbol() && growing[0] != rows));
  CHECK(growing[1] == 8);
  CHECK_FALSE(b.graph().is_typed(repeated(b, b.integer(5), x, raised)[0]));
}

TEST_CASE("a carried value may keep its shape, or change its sizes or its rank") {
  for (const Step& step : {Step(squashed), Step(doubled), Step(raised)}) {
    const Subject subject([&](Builder& b) {
      const Value trips = b.input({}, Element::i64);
      return b.call("Neg", {repeated(b, trips, b.input({Dim::symbol(), 8}), step)[0]});
    });
    for (const int64_t trips : {3, 0, -1, 1, 3}) subject.check({count(trips), Random(1).tensor({2, 8})});
  }
}

TEST_CASE("scanned values are stacked, and must keep their shape") {
  const auto scanning = [](const Step& step) {
    return Subject([&](Builder& b) {
      const Value trips = b.input({}, Element::i64);
      return repeated(b, trips, b.input({Dim::symbol(), 8}), step, true)[1];
    });
  };
  const Tensor x = Random(1).tensor({3, 8});
  const Subject steady = scanning(squashed);
  for (const int64_t trips : {1, 4, 5, 13}) steady.check({count(trips), x});
  CHECK(to_string(steady.run({count(0), x})[0]) == "float32[0, 3, 8]");
  CHECK_THROWS_WITH(scanning(doubled).run({count(2), x}), ContainsSubstring("float32[6, 8] in trip 1"));
}

TEST_CASE("deeply nested Loops load and run") {
  Step step = [](Builder& b, Value x) { return b.call("Neg", {x}); };
  for (int depth = 0; depth < 30; ++depth) {
    step = [inner = step](Builder& b, Value x) { return repeated(b, b.integer(1), x, inner)[0]; };
  }
  const Subject subject([&](Builder& b) { return step(b, b.input({1})); });
  CHECK(subject.run({Tensor::of<float>({1}, {2})})[0] == Tensor::of<float>({1}, {-2}));
}

TEST_CASE("a sequence that is only indexed by constants or joined is never made") {
  CHECK(optimized([](Builder& b) {
          const Value rows = b.call("SplitToSequence", {b.input({3, 4})}, {{"keepdims", int64_t{0}}});
          return b.call("SequenceAt", {rows, b.integer(-1)});
        }).find("Sequence") == std::string::npos);
  CHECK(optimized([](Builder& b) {
          const Value one = b.call("SequenceInsert", {b.call("SequenceEmpty", {}), b.input({3})});
          return b.call("ConcatFromSequence", {b.call("SequenceInsert", {one, b.input({2})})}, {{"axis", int64_t{-1}}});
        }) == "Concat");
}

TEST_CASE("a long chain of items of unknown rank is deferred in many short bodies") {
  const Recipe chain = [](Builder& b) {
    const Value position = b.input({}, Element::i64);
    Value x = b.input({2});
    for (int i = 0; i < 40; ++i) x = b.call("SequenceAt", {b.call("SequenceConstruct", {x, x}), position});
    return x;
  };
  Builder b;
  b.output(chain(b));
  defer_untyped(b.graph());
  CHECK(outline(b.graph()) == "SequenceConstruct SequenceAt Deferred Deferred Deferred");
  const Tensor x = Random(1).tensor({2});
  CHECK(Subject(chain).run({count(1), x})[0] == x);
}

TEST_CASE("what a stage makes is let go after its last reader") {
  std::weak_ptr<std::byte> made;
  const auto like_input = [](Facts inputs) { return MaybeFacts{inputs[0]}; };
  const auto make = [&](Tensors) {
    const std::shared_ptr<std::byte> memory = allocate(1);
    *memory = std::byte{1};
    made = memory;
    return std::vector{Tensor(Element::boolean, {}, memory)};
  };
  const auto look = [&](Tensors) { return std::vector{Tensor::scalar(Element::boolean, made.expired() ? 0 : 1)}; };
  const Subject subject([&](Builder& b) {
    const Values first = b.graph().emit(Procedure{"Make", 1, like_input, make}, {b.input({}, Element::boolean)});
    const Value second = b.output(b.graph().emit(Procedure{"Look", 1, like_input, look}, first)[0]);
    return b.graph().emit(Procedure{"Look", 1, like_input, look}, {second})[0];
  });
  const std::vector<Tensor> is_alive = subject.run({Tensor::scalar(Element::boolean, 0)});
  CHECK(is_alive[0].get<bool>(0));
  CHECK_FALSE(is_alive[1].get<bool>(0));
}

}  // namespace
}  // namespace sprat::test
