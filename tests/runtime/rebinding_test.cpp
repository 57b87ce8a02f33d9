// A binding that takes steps from an earlier one equals one that is made afresh, and costs less.
#include <catch2/catch_test_macros.hpp>

#include "ops/movement/movement.hpp"
#include "ops/reductions/normalize.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/subject.hpp"

namespace sprat::test {
namespace {

// Three inputs whose lengths change apart, with steps that copy their inputs, write into Concats and work in place.
Value mixture(Builder& b) {
  const Value first = b.input({Dim::symbol(), 8});
  const Value second = b.input({Dim::symbol(), 8});
  const Value image = b.input({1, 8, Dim::symbol(), 64});
  const Value shared = b.linear(first, 8);
  const Value inner = emit(Concat{0}, {b.linear(second, 8), shared});
  b.output(b.linear(emit(Concat{0}, {relu(b.linear(first, 8)), inner}), 4));
  b.output(b.linear(emit(Softmax{0}, {shared}), 8) + shared);
  const Value chained = b.conv(relu(b.conv(relu(b.conv(image, 16)), 16)), 8);
  return emit(Softmax{3}, {chained});
}

std::vector<std::string> kernels_of(const std::vector<StepTime>& steps) {
  std::vector<std::string> kernels(steps.size());
  std::ranges::transform(steps, kernels.begin(), &StepTime::kernel);
  return kernels;
}

TEST_CASE("what ran before changes neither the tasks of a run nor its bits") {
  const std::shared_ptr<const Graph> graph = Subject::build(mixture);
  const Subject used(graph, {.threads = 2});
  Random random(1);
  Extents lengths{1, 1, 7};
  for (int run = 0; run < 60; ++run) {
    lengths[random.between(0, 1)] = random.between(0, 3);
    if (run % 3 == 0) std::swap(lengths[0], lengths[1]);
    if (run % 4 == 0) lengths[2] = random.one_of({7, 8, 54});
    const std::vector inputs{random.tensor({lengths[0], 8}), random.tensor({lengths[1], 8}),
                             random.tensor({1, 8, lengths[2], 64})};
    std::vector<StepTime> steps;
    std::vector<StepTime> fresh_steps;
    CHECK((used.run(inputs, &steps) == Subject(graph, {.threads = 2}).run(inputs, &fresh_steps)));
    CHECK(kernels_of(steps) == kernels_of(fresh_steps));
  }
}

TEST_CASE("steps that new sizes do not reach are not bound again") {
  constexpr int layers = 200;
  const Subject subject([](Builder& b) {
    Value x = b.input({Dim::symbol(), 8});
    for (int i = 0; i < layers; ++i) x = relu(b.linear(x, 8));
    return emit(Concat{0}, {b.input({Dim::symbol(), 8}), x});
  });
  const auto allocations = [&](int64_t rows, int64_t past) {
    const std::vector inputs{Random(1).tensor({rows, 8}), Random(2).tensor({past, 8})};
    const int64_t before = allocation_count();
    subject.run(inputs);
    return allocation_count() - before;
  };
  allocations(1, 5);
  const int64_t for_all = allocations(2, 5);
  CHECK(allocations(2, 6) < for_all - 3 * layers);
}

}  // namespace
}  // namespace sprat::test
