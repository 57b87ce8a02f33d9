// Random operators across the runs of a model.
#include <catch2/catch_test_macros.hpp>

#include "tests/support/subject.hpp"

namespace sprat::test {
namespace {

TEST_CASE("with a seed, runs differ from one another, and each load repeats the series") {
  const auto noise = [](Builder& b) { return b.call("RandomNormalLike", {b.input({Dim::symbol()})}, {{"seed", 3.F}}); };
  const std::vector<Tensor> inputs{Random(1).tensor({50})};
  const Subject one(noise);
  const Subject other(noise);
  const std::vector<Tensor> first = one.run(inputs);
  const std::vector<Tensor> second = one.run(inputs);
  CHECK(first != second);
  CHECK(other.run(inputs) == first);
  CHECK(other.run(inputs) == second);
}

TEST_CASE("equal random operators are neither folded nor merged") {
  const Subject subject([](Builder& b) {
    const Value like = b.weights({50});
    b.output(b.call("RandomUniformLike", {like}));
    return b.call("RandomUniformLike", {like});
  });
  const std::vector<Tensor> outputs = subject.run({});
  CHECK(outputs[0] != outputs[1]);
  CHECK(subject.run({})[0] != outputs[0]);
}

}  // namespace
}  // namespace sprat::test
