// What the runtime does when the device refuses, runs out of memory or breaks.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/cuda/bench.hpp"
#include "tests/cuda/networks.hpp"

namespace sprat::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using cuda::module::Status;

std::optional<ErrorCode> error_of(const std::function<void()>& call) {
  try {
    call();
    return std::nullopt;
  } catch (const Error& error) {
    return error.code();
  }
}

TEST_CASE("a library that refuses to plan or to execute gives way to our own kernel", "[simulated]") {
  const std::string entry = GENERATE("plan", "execute");
  CAPTURE(entry);
  const Simulator simulator;
  simulator->fail(entry, Status::refused);
  const Subject product(forked, on_gpu());
  for (uint64_t seed = 0; seed < 3; ++seed) check_run(product, {rows(40, seed)});
  const int64_t refused = simulator->calls(entry);
  CHECK(refused > 0);
  const Subject conv(convolution, on_gpu());
  for (uint64_t seed = 0; seed < 3; ++seed) check_run(conv, {image(seed)});
  CHECK(simulator->calls(entry) > refused);
  CHECK(simulator->calls("replay") == 4);
}

TEST_CASE("after one refusal, a library's next way is taken", "[simulated]") {
  const Simulator simulator;
  const Subject subject(convolution, on_gpu());
  simulator->fail("execute", Status::refused, 1);
  check_run(subject, {image()});
  CHECK(simulator->calls("execute") == 2);
}

TEST_CASE("if no graph can be captured or replayed, kernels are launched one by one", "[simulated]") {
  const std::string entry = GENERATE("begin_capture", "launch", "execute", "end_capture", "replay");
  CAPTURE(entry);
  const Simulator simulator;
  const Subject subject(forked, on_gpu());
  check_run(subject, {rows(40)});
  simulator->fail(entry, Status::refused, 1);
  for (uint64_t seed = 2; seed < 5; ++seed) check_run(subject, {rows(40, seed)});
  CHECK(simulator->calls("begin_capture") == 1);
  CHECK(simulator->live("end_capture") == 0);
}

TEST_CASE("a fault of the device is an error", "[simulated]") {
  const std::string entry =
      GENERATE("open", "create_stream", "allocate", "compile", "plan", "copy", "launch", "execute", "wait", "replay");
  CAPTURE(entry);
  const Simulator simulator;
  simulator->fail(entry, Status::fault);
  const auto load_and_run = [] {
    const Subject subject(forked, on_gpu());
    for (int i = 0; i < 2; ++i) subject.run({rows(40)});
  };
  CHECK(error_of(load_and_run) == ErrorCode::device);
  CHECK_THROWS_WITH(load_and_run(), ContainsSubstring(entry + " fails on demand"));
}

TEST_CASE("running out of memory at any allocation fails only that call", "[simulated]") {
  const Simulator simulator;
  // The CPU's stage between two of the GPU's needs memory of its own.
  const Options options = on_gpu({.disabled = GENERATE(Names{}, Names{"softmax"})});
  int failures = 1;
  for (int64_t nth = 1; failures > 0; ++nth) {
    CAPTURE(nth);
    failures = 0;
    simulator->fail("allocate", Status::no_memory, nth);
    const auto succeed = [&](const std::function<void()>& call) {
      const std::optional<ErrorCode> error = error_of(call);
      if (!error) return;
      CHECK(error == ErrorCode::too_large);
      ++failures;
      call();
    };
    std::optional<Subject> subject;
    succeed([&] { subject.emplace(forked, options); });
    for (const int64_t count : {40, 40, 300, 40, 40}) succeed([&] { check_run(*subject, {rows(count, nth)}); });
    CHECK((failures == 1 || nth > 4));
  }
}

TEST_CASE("a run that is too large for the device leaves smaller ones working", "[simulated]") {
  const Simulator simulator;
  simulator->limit_memory(size_t{3} << 20);
  const Subject subject(forked, on_gpu());
  for (int i = 0; i < 2; ++i) check_run(subject, {rows(40)});
  CHECK(error_of([&] { subject.run({rows(20000)}); }) == ErrorCode::too_large);
  for (int i = 0; i < 2; ++i) check_run(subject, {rows(40, 2)});
}

}  // namespace
}  // namespace sprat::test
