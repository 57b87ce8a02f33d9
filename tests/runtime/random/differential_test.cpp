// Random models, loaded and run in random ways, against the oracle.
//
//   SPRAT_TEST_GRAPHS=100000  how many
//   SPRAT_TEST_FIRST=1234     the seed of the first
//   SPRAT_TEST_FOLDER=DIR     where the hidden test "[.export]" writes them, for tools/benchmark/random_graphs.py
#include <catch2/catch_test_macros.hpp>
#include <iostream>
#include <ranges>

#include "graph/optimize.hpp"
#include "serialization/file.hpp"
#include "serialization/tensors/file.hpp"
#include "tests/backends/harness_gpu.hpp"
#include "tests/runtime/random/generator.hpp"
#include "tests/runtime/random/trial.hpp"

namespace sprat::test {
namespace {

// About a minute's worth.
constexpr uint64_t usual_count = 20'000;

auto seeds(uint64_t count) {
  const auto number = [](const char* name, uint64_t fallback) {
    return setting(name).empty() ? fallback : std::stoull(std::string(setting(name)));
  };
  const uint64_t first = number("SPRAT_TEST_FIRST", 0);
  return std::views::iota(first, first + number("SPRAT_TEST_GRAPHS", count));
}

Tally check_all(uint64_t count, Way (*choose)(Random&)) {
  Trials trials;
  for (const uint64_t seed : seeds(count)) {
    CAPTURE(seed);
    Random random(seed + (uint64_t{1} << 32));
    const std::string fault = trials.check(random_script(seed), choose(random));
    if (!fault.empty()) std::cout << "Seed " << seed << ": " << fault;  // Catch2 would wrap its lines.
    CHECK(fault.empty());
  }
  return trials.tally();
}

void check_reach(const Tally& tally) {
  Names rules = pass_switches();
  for (const Pass& pass : all_passes()) rules.erase(std::string(pass.name));
  rules.insert(
      {"blocked-layout", "dequantize-as-arithmetic", "narrow-table", "narrow-weights", "quantize-as-arithmetic"});
  for (const std::string& rule : rules) {
    CAPTURE(rule);
    CHECK(tally.rules.contains(rule));
  }
  for (const char* kernel : {"attention",
                             "attention in place",
                             "blocked concat",
                             "blocked conv",
                             "blocked depthwise",
                             "byte conv",
                             "byte depthwise",
                             "byte gemm",
                             "byte pool",
                             "chain",
                             "conv",
                             "depthwise",
                             "gemm",
                             "narrow gemm",
                             "normalize",
                             "recode",
                             "recurrence",
                             "transposed conv",
                             "upsampling conv",
                             "winograd"}) {
    CAPTURE(kernel);
    CHECK(tally.kernels.contains(kernel));
  }
}

TEST_CASE("random graphs give what the oracle gives on the CPU") {
  const Tally tally = check_all(usual_count, Way::on_cpu);
  if (seeds(usual_count).size() < usual_count) return;
  check_reach(tally);
  // Slack could hide a fault, so it must stay rare.
  CHECK(tally.runs_with_slack < tally.runs / 50);
}

// The simulated device takes a quarter of a second to compile each new kernel.
TEST_CASE("random graphs give what the oracle gives on the GPU") {
  require_gpu();
  check_all(4, Way::on_gpu);
}

// Only the runs that rounding cannot sway.
TEST_CASE("random graphs are written as files", "[.export]") {
  REQUIRE_FALSE(setting("SPRAT_TEST_FOLDER").empty());
  for (const uint64_t seed : seeds(usual_count)) {
    const Script script = random_script(seed);
    const std::filesystem::path folder = std::filesystem::path(setting("SPRAT_TEST_FOLDER")) / std::to_string(seed);
    std::filesystem::create_directories(folder);
    const std::string onnx = to_onnx(script);
    write_file(folder / "model.onnx", std::array{std::string_view(onnx)});
    for (int run = 0; run < run_count; ++run) {
      if (!is_steady(script, run)) continue;
      const std::filesystem::path inputs = folder / text("run{}", run);
      std::filesystem::create_directory(inputs);
      for (const int id : script.main.inputs) write_tensor(inputs / text("v{}.pb", id), {{}, script.values[run][id]});
    }
  }
}

}  // namespace
}  // namespace sprat::test
