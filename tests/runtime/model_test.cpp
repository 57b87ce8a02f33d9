#include "runtime/model.hpp"

#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <thread>

#include "ops/algebra/matmul.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/reductions/normalize.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/subject.hpp"

namespace sprat::test {
namespace {

using Catch::Matchers::ContainsSubstring;

Value channels_last_input(Builder& b, const Shape& shape) { return transpose(b.input(shape), {0, 3, 1, 2}); }

Value attention_block(Builder& b) {
  const Dim length = Dim::symbol("length");
  const Value x = emit(Normalize{1, 1e-5F}, {b.input({length, 16})});
  const auto heads = [&] { return transpose(reshape(b.linear(x, 16), {length, 2, 8}), {1, 0, 2}); };
  return b.linear(reshape(transpose(emit(Attention{0.1F}, {heads(), heads(), heads()}), {1, 0, 2}), {length, 16}), 16) +
         x;
}

TEST_CASE("one model serves changing sizes, and splits and joins heads without a copy") {
  Subject subject(attention_block);
  for (const int64_t length : {5, 300, 1, 300, 7}) {
    const std::string attention = length == 300 ? "attention" : "attention in place";
    CHECK(subject.check({Random(length).tensor({length, 16})}) == "normalize gemm gemm gemm " + attention + " gemm");
  }
  CHECK(subject.check({Tensor(Element::f32, {0, 16})}).find("gemm") == std::string::npos);
}

TEST_CASE("a large product of constants is computed at load, and is then a weight like any other") {
  const auto relative_positions = [](Builder& b) {
    const Value positions = b.linear(emit(Normalize{1, 1e-5F}, {b.weights({200, 128})}), 128);
    return emit(MatMul{}, {b.input({Dim::symbol("length"), 128}), transpose(positions, {1, 0})});
  };
  const Tensor x = Random(1).tensor({20, 128});
  CHECK(Subject(relative_positions).check({x}) == "gemm");
  CHECK(Subject(relative_positions, {.threads = 2, .disabled = {"folding"}}).check({x}) != "gemm");
}

TEST_CASE("a Concat is written in place, and a Slice is read in place") {
  Subject subject([](Builder& b) {
    const Value x = channels_last_input(b, {2, 9, 9, 8});
    const Value inner = emit(Concat{1}, {b.conv(x, 8), relu(b.conv(x, 12))});
    const Value joined = emit(Concat{1}, {b.conv(x, 3), inner});
    return transpose(b.conv(slice(joined, 1, 2, 20), 4), {0, 2, 3, 1});
  });
  CHECK(subject.check({Random(1).tensor({2, 9, 9, 8})}) == "conv conv conv conv");
}

TEST_CASE("a step overwrites an input only if nothing else reads it") {
  const auto arena_of = [](const Recipe& recipe) {
    Subject subject(recipe);
    subject.check({Random(1).tensor({64, 64})});
    return subject.model().memory_use().arena_bytes / (64 * 64 * sizeof(float));
  };
  CHECK(arena_of([](Builder& b) { return b.linear(emit(Softmax{1}, {relu(b.linear(b.input({64, 64}), 64))}), 64); }) ==
        1);
  CHECK(arena_of([](Builder& b) {
          const Value x = b.linear(b.input({64, 64}), 64);
          return emit(Softmax{1}, {b.linear(x, 64) + x});
        }) == 2);
  CHECK(arena_of([](Builder& b) {
          const Value x = b.linear(b.input({64, 64}), 64);
          return b.linear(emit(Softmax{1}, {slice(x, 0, 0, 64)}), 64) * x;
        }) == 2);
}

TEST_CASE("a steady run allocates nothing") {
  const Subject subject(attention_block);
  const std::vector inputs{Random(1).tensor({200, 16})};
  std::vector<Tensor> outputs(1);
  for (int warm_up = 0; warm_up < 2; ++warm_up) subject.model().run(inputs, outputs);
  const int64_t before = allocation_count();
  for (int i = 0; i < 3; ++i) subject.model().run(inputs, outputs);
  const int64_t after = allocation_count();
  CHECK(after == before);
}

TEST_CASE("runs that alternate among warmed sizes allocate nothing") {
  const Subject subject(attention_block);
  const std::vector<std::vector<Tensor>> feeds{
      {Random(1).tensor({1, 16})}, {Random(2).tensor({5, 16})}, {Random(3).tensor({8, 16})}};
  for (const auto& inputs : feeds) subject.model().warm(inputs, 2);
  std::vector<Tensor> outputs(1);
  const int64_t before = allocation_count();
  for (const int which : {0, 2, 1, 0}) {
    outputs[0] = {};
    subject.model().run(feeds[which], outputs);
  }
  const int64_t after = allocation_count();
  CHECK(after == before);
  for (const auto& inputs : feeds) subject.check(inputs);
}

TEST_CASE("outputs share memory with no input and no other run") {
  const Subject subject([](Builder& b) { return relu(b.output(b.input({2}))); });
  const Tensor input = Tensor::of<float>({2}, {1, -2});
  const std::vector<Tensor> first = subject.run({input});
  input.set(0, 5);
  for (int i = 0; i < 3; ++i) subject.run({input});
  CHECK(first[0] == Tensor::of<float>({2}, {1, -2}));
  CHECK(first[1] == Tensor::of<float>({2}, {1, 0}));
}

TEST_CASE("a shape may be computed from data") {
  Subject subject([](Builder& b) {
    const Value target = b.input({2}, Element::i64) * b.list({2, 1});
    return emit(Softmax{1}, {emit(Reshape{}, {relu(b.input({24})), target})});
  });
  for (const int64_t rows : {1, 3, 3, 2}) subject.check({Tensor::list({rows, -1}), Random(1).tensor({24})});
  CHECK_THROWS_WITH(subject.run({Tensor::list({5, -1}), Random(1).tensor({24})}), ContainsSubstring("Reshape"));
  subject.check({Tensor::list({2, -1}), Random(1).tensor({24})});
}

TEST_CASE("an If may give either of two ranks") {
  Subject subject([](Builder& b) {
    Builder kept;
    kept.output(kept.untyped_input());
    Builder flattened;
    flattened.output(flattened.call("Reshape", {flattened.untyped_input(), flattened.list({-1})}));
    const Value condition = b.input({}, Element::boolean);
    const Value chosen =
        b.graph().branch(condition, {kept.share(), flattened.share()}, {b.input({Dim::symbol(), 3})})[0];
    return b.graph().emit(Softmax{0}, {chosen});
  });
  for (const int64_t rows : {2, 3, 4, 5}) {
    subject.check({Tensor::scalar(Element::boolean, static_cast<double>(rows % 2)), Random(1).tensor({rows, 3})});
  }
}

TEST_CASE("a mean may drop as many axes as a run names") {
  for (const Element element : {Element::f32, Element::i32}) {
    Subject subject([&](Builder& b) {
      return b.call("ReduceMean", {b.input({2, 3}, element), b.input({Dim::symbol()}, Element::i64)},
                    {{"keepdims", 0}});
    });
    const Tensor x = Random(1).tensor({2, 3}, -50, 50, element);
    subject.check({x, Tensor::of({1}, std::vector<int64_t>{1})});
    subject.check({x, Tensor::of({2}, std::vector<int64_t>{0, 1})});
  }
}

TEST_CASE("bad inputs are named") {
  const Subject subject([](Builder& b) {
    const Dim batch = Dim::symbol("batch");
    const Value x = b.input({batch, 2});
    return x + emit(Gather{0}, {b.weights({4, 2}), b.input({batch}, Element::i64)});
  });
  const Tensor x = Random(1).tensor({1, 2});
  CHECK_THROWS_WITH(subject.run({x, {}}), "input '1' is not given");
  CHECK_THROWS_WITH(subject.run({x, x}), "input '1' must be int64, not float32");
  CHECK_THROWS_WITH(subject.run({x.reshaped({2, 1}), Tensor::list({0})}),
                    "input '0' must have the shape [batch, 2], not [2, 1]");
  CHECK_THROWS_WITH(subject.run({x, Tensor::list({0, 1})}), ContainsSubstring("both 'batch', but they are 1 and 2"));
  CHECK_THROWS_WITH(subject.run({x, Tensor::list({4})}), ContainsSubstring("Gather"));
}

TEST_CASE("threads that share a model get what each would get alone") {
  const Subject subject(attention_block);
  std::atomic<int> differences = 0;
  {
    std::vector<std::jthread> threads;
    for (const int64_t length : {3, 50, 120, 200}) {
      const Tensor input = Random(length).tensor({length, 16});
      threads.emplace_back([&, input, alone = subject.run({input})] {
        for (int i = 0; i < 50; ++i) differences += static_cast<int>(subject.run({input}) != alone);
      });
    }
  }
  CHECK(differences == 0);
}

}  // namespace
}  // namespace sprat::test
