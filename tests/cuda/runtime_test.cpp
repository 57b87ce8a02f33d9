// Whole runs on the GPU: graphs, stages, callers' memory and streams, threads and tuning.
#include <algorithm>
#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <thread>

#include "ops/indexing/gather.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/reductions/reduce.hpp"
#include "tests/cuda/bench.hpp"
#include "tests/cuda/networks.hpp"

namespace sprat::test {
namespace {

using Catch::Matchers::ContainsSubstring;

// Device memory for an output, as a vector of bytes.
Tensor destination(Bench& bench, size_t bytes) {
  return {Element::u8, {static_cast<int64_t>(bytes)}, bench.gpu.allocate(bytes), Place::gpu};
}

// "gcg" for steps on the GPU, then on the CPU, then on the GPU again.
std::string places(const Subject& subject, const std::vector<Tensor>& inputs) {
  std::vector<StepTime> steps;
  subject.run(inputs, &steps);
  std::string all;
  for (const StepTime& step : steps) all += step.place == Place::gpu ? 'g' : 'c';
  all.erase(std::ranges::unique(all).begin(), all.end());
  return all;
}

TEST_CASE("a steady run is one replay, and moves only its input and output", "[simulated]") {
  const Simulator simulator;
  const Subject subject(forked, on_gpu());
  CHECK_THAT(subject.model().device(), ContainsSubstring("simulated H100"));
  for (int i = 0; i < 2; ++i) check_run(subject, {rows(40)});
  simulator->reset();
  check_run(subject, {rows(40, 2)});
  CHECK(simulator->calls("replay") == 1);
  CHECK(simulator->calls("wait") == 1);
  for (const char* entry : {"allocate", "compile", "plan", "launch", "execute", "begin_capture"}) {
    CAPTURE(entry);
    CHECK(simulator->calls(entry) == 0);
  }
  CHECK(simulator->counts().uploaded_bytes == rows(40).byte_size());
  CHECK(simulator->counts().downloaded_bytes == rows(40).byte_size());
}

TEST_CASE("weights are uploaded once, at load, however many steps and sizes use them", "[simulated]") {
  const Simulator simulator;
  const Subject subject(
      [](Builder& b) {
        const Value weights = b.weights({features, features});
        return emit(MatMul{}, {relu(emit(MatMul{}, {any_rows(b), weights})), weights});
      },
      on_gpu());
  CHECK(simulator->counts().uploaded_bytes == features * features * sizeof(float));
  simulator->reset();
  for (const int64_t count : {40, 50}) check_run(subject, {rows(count)});
  CHECK(simulator->counts().uploaded_bytes == rows(90).byte_size());
}

TEST_CASE("only the graphs of the latest 16 sizes are kept", "[simulated]") {
  const Simulator simulator;
  const Subject subject(forked, on_gpu());
  for (int64_t count = 70; count > 40; --count) {
    for (int i = 0; i < 2; ++i) check_run(subject, {rows(count, i)});
  }
  CHECK(simulator->live("end_capture") == 16);
  simulator->reset();
  for (int64_t count = 41; count <= 56; ++count) check_run(subject, {rows(count)});
  CHECK(simulator->calls("replay") == 16);
  CHECK(simulator->calls("begin_capture") == 0);
}

TEST_CASE("graphs stay right when a larger run moves the arena") {
  require_gpu();
  const Subject subject(forked, on_gpu());
  uint64_t seed = 0;
  for (const int64_t count : {40, 40, 400, 40, 0, 400, 400, 40}) check_run(subject, {rows(count, ++seed)});
}

TEST_CASE("threads that share a model on the GPU get what each would get alone") {
  require_gpu();
  const Subject subject(forked, on_gpu());
  const Subject unshared(forked, on_gpu());
  std::atomic<int> differences = 0;
  {
    std::vector<std::jthread> threads;
    for (const int64_t count : {40, 41, 120, 200}) {
      threads.emplace_back([&, input = rows(count, count), alone = unshared.run({rows(count, count)})] {
        for (int i = 0; i < 20; ++i) differences += static_cast<int>(subject.run({input}) != alone);
      });
    }
  }
  CHECK(differences == 0);
}

TEST_CASE("a node without a GPU kernel runs on the CPU, between stages on the GPU") {
  require_gpu();
  const Subject subject(
      [](Builder& b) { return b.linear(emit(Softmax{1}, {relu(b.linear(any_rows(b), features))}), 8); },
      on_gpu({.disabled = {"softmax"}}));
  for (uint64_t seed = 0; seed < 3; ++seed) check_run(subject, {rows(40, seed)});
  CHECK(places(subject, {rows(40)}) == "gcg");
}

TEST_CASE("an If takes the branch that the GPU's data chooses") {
  require_gpu();
  const Subject subject(
      [](Builder& b) {
        Builder kept;
        kept.output(kept.untyped_input());
        Builder multiplied;
        multiplied.output(multiplied.call("MatMul", {multiplied.untyped_input(), multiplied.weights({features, 8})}));
        const Value x = b.linear(any_rows(b), features);
        const Value total = emit(Reduce{Reduce::Kind::sum, false}, {b.input({40}), b.list({0})});
        const Value condition = emit(Pointwise{Function::less}, {total, b.number(0)});
        return b.graph().emit(Softmax{1}, {b.graph().branch(condition, {kept.share(), multiplied.share()}, {x})[0]});
      },
      on_gpu());
  for (int i = 0; i < 6; ++i) check_run(subject, {rows(40, i), Random(i).tensor({40}, -(i % 2), 1 - i % 2)});
}

TEST_CASE("a shape may be computed from data that lies on the GPU") {
  Bench bench;
  const Subject subject(
      [](Builder& b) {
        const Value target = b.input({2}, Element::i64) * b.list({2, 1});
        return emit(Softmax{1}, {emit(Reshape{}, {b.linear(any_rows(b), features), target})});
      },
      on_gpu());
  for (const int64_t half : {20, 10, 10, 20, 20}) {
    const std::vector inputs{Tensor::list({half, -1}), rows(40, half)};
    check_run(subject, inputs);
    check_close(subject.run({bench.upload(inputs[0]), inputs[1]})[0], subject.reference(inputs)[0]);
  }
}

TEST_CASE("inputs and outputs may lie on the GPU") {
  Bench bench;
  const Subject subject(forked, on_gpu({.disabled = GENERATE(Names{}, Names{"softmax"})}));
  const std::vector destinations{destination(bench, rows(50).byte_size())};
  std::vector<Tensor> outputs(1);
  for (uint64_t seed = 0; seed < 3; ++seed) {
    const std::vector inputs{bench.upload(rows(40, seed))};
    const Tensor wanted = subject.reference({rows(40, seed)})[0];
    subject.model().run(inputs, outputs, {.destinations = destinations});
    REQUIRE(outputs[0].bytes() == destinations[0].bytes());
    bench.stream.begin(nullptr);  // The default stream, which the run was put on.
    check_close(bench.download(outputs[0]), wanted);
    bench.stream.end();
    bench.stream.begin(std::nullopt);
    check_close(subject.run(inputs)[0], wanted);
  }
}

TEST_CASE("runs on callers' streams neither wait nor overtake each other", "[simulated]") {
  const Simulator simulator;
  Bench bench;
  const Subject subject(forked, on_gpu());
  const std::vector inputs{bench.upload(rows(40, 1)), bench.upload(rows(40, 2))};
  const std::vector destinations{destination(bench, inputs[0].byte_size()), destination(bench, inputs[0].byte_size())};
  std::vector<Tensor> outputs(2);
  int streams[2]{};
  simulator->reset();
  for (size_t i = 0; i < 2; ++i) {
    subject.model().run({&inputs[i], 1}, {&outputs[i], 1}, {{&destinations[i], 1}, &streams[i]});
  }
  CHECK(simulator->calls("wait") == 0);
  CHECK(simulator->calls("copy") == 4);
  CHECK(std::isnan(bench.download(outputs[0]).get<float>(0)));
  simulator->finish(&streams[1]);
  for (size_t i = 0; i < 2; ++i) check_close(bench.download(outputs[i]), subject.reference({rows(40, i + 1)})[0]);
}

TEST_CASE("memory that is said to lie on the GPU must") {
  Bench bench;
  const Subject subject(forked, on_gpu());
  const Tensor on_cpu = rows(40);
  const std::vector claimed{Tensor(Element::f32, on_cpu.extents(), unowned(on_cpu.bytes()), Place::gpu)};
  std::vector<Tensor> outputs(1);
  CHECK_THROWS_WITH(subject.run(claimed),
                    ContainsSubstring("input 0") && ContainsSubstring("not in the memory of GPU"));
  CHECK_THROWS_WITH(subject.model().run({&on_cpu, 1}, outputs, {.destinations = claimed}),
                    ContainsSubstring("output 0") && ContainsSubstring("not in the memory of GPU"));
  const std::vector small{destination(bench, 100)};
  CHECK_THROWS_WITH(subject.model().run({&on_cpu, 1}, outputs, {.destinations = small}), ContainsSubstring("only 100"));
  check_run(subject, {on_cpu});
}

TEST_CASE("an index out of range fails that run alone") {
  require_gpu();
  const Subject subject(
      [](Builder& b) { return emit(Gather{0}, {b.weights({4, features}), b.input({2}, Element::i64)}); }, on_gpu());
  for (const int64_t bad : {int64_t{4}, int64_t{-5}, int64_t{1} << 32}) {
    CHECK_THROWS_WITH(subject.run({Tensor::list({0, bad})}), ContainsSubstring("Gather"));
    check_run(subject, {Tensor::list({3, -4})});
  }
  CHECK(places(subject, {Tensor::list({0, 1})}) == "g");
}

TEST_CASE("tuning tries several ways, within the limit on workspace", "[simulated]") {
  const Simulator simulator;
  const auto largest_workspace = [&](size_t limit) {
    simulator->reset();
    const Subject subject(forked, on_gpu({.tune = true, .workspace_bytes = limit}));
    check_run(subject, {rows(40)});
    const int64_t timed = simulator->calls("seconds_between");
    CHECK(timed > 0);
    check_run(subject, {rows(40, 2)});
    CHECK(simulator->calls("seconds_between") == timed);
    return simulator->counts().largest_workspace;
  };
  CHECK(largest_workspace(size_t{4} << 20) > 2000);
  CHECK(largest_workspace(2000) <= 2000);
}

TEST_CASE("each feature that is off by default gives the same bits") {
  require_gpu();
  const Subject plain(forked, on_gpu({.disabled = {"graphs"}}));
  const Names enabled = GENERATE(Names{"branches"}, Names{"early-launch"}, Names{"branches", "early-launch"},
                                 Names{"branches", "separate-buffers"});
  const Subject subject(forked, on_gpu({.enabled = enabled}));
  for (uint64_t seed = 0; seed < 8; ++seed) CHECK(subject.run({rows(40, seed)}) == plain.run({rows(40, seed)}));
}

TEST_CASE("branches and early launches are used only if they are enabled", "[simulated]") {
  const Simulator simulator;
  const auto counts = [&](const Names& enabled) {
    simulator->reset();
    const Subject subject(forked, on_gpu({.enabled = enabled}));
    for (int i = 0; i < 2; ++i) check_run(subject, {rows(40)});
    return std::pair(simulator->counts().branches > 0, simulator->counts().early_launches > 0);
  };
  CHECK(counts({}) == std::pair(false, false));
  CHECK(counts({"branches"}) == std::pair(true, false));
  CHECK(counts({"early-launch"}) == std::pair(false, true));
}

}  // namespace
}  // namespace sprat::test
