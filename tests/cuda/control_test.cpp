// Loops and states whose steps run on the GPU.
#include <catch2/catch_test_macros.hpp>

#include "ops/movement/movement.hpp"
#include "runtime/state.hpp"
#include "tests/cuda/bench.hpp"
#include "tests/cuda/networks.hpp"

namespace sprat::test {
namespace {

TEST_CASE("a Loop carries a value on the GPU, and stacks it on the CPU", "[simulated]") {
  const Simulator simulator;
  const Subject subject(
      [](Builder& b) {
        Builder body;
        const Value trip = body.untyped_input();
        const Value next = body.call("Tanh", {body.untyped_input()});
        for (const Value output : {body.call("Less", {trip, body.integer(3)}), next, next}) body.output(output);
        const Value starts = b.graph().constant(Tensor::scalar(Element::boolean, 1));
        const Values results = b.graph().repeat({body.share(), {Loop::Carry::replaced}, {{.axis = 1}}},
                                                {b.integer(9), starts, relu(b.input({4, 8}))});
        b.output(results[1]);
        return results[0] * 2;
      },
      on_gpu());
  for (const uint64_t seed : {1, 2}) subject.check({Random(seed).tensor({4, 8})});
}

TEST_CASE("a cache grows in a state on the GPU", "[simulated]") {
  const Simulator simulator;
  const Subject subject(
      [](Builder& b) {
        const Value past = b.input({2, Dim::symbol()});
        return b.output(emit(Concat{1}, {past, relu(b.input({2, 1}))})) * 2;
      },
      on_gpu());
  State state(subject.model(), std::vector<Feedback>{{"0", "0"}}, 8);
  std::vector<Tensor> outputs(1);
  for (const float x : {1.0F, 2.0F, 3.0F}) state.run(std::vector{Tensor::of<float>({2, 1}, {x, -x})}, outputs);
  CHECK(outputs[0] == Tensor::of<float>({2, 3}, {2, 4, 6, 0, 0, 0}));
}

}  // namespace
}  // namespace sprat::test
