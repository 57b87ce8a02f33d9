// What `run`, `bench` and `profile` report as JSON. nlohmann/json compiles slowly, so only json.cpp includes it.
#pragma once

#include <algorithm>
#include <sprat/sprat.hpp>
#include <string>
#include <vector>

#include "top.hpp"

namespace sprat::command {

// A megabyte is a million bytes.
struct BenchReport {
  double load_ms = 0;
  double first_run_ms = 0;
  double median_ms = 0;
  double p90_ms = 0;
  size_t runs = 0;
  double runs_per_second = 0;  // Of all callers together.
  double peak_rss_mb = 0;
  double weights_mb = 0;
  double arena_mb = 0;
  double live_mb = 0;
  int threads = 0;
  int callers = 0;
  std::string instruction_set;
  std::string device;
};

struct RunReport {
  const std::string& sample;  // Empty unless the inputs come from folders.
  const std::vector<Port>& ports;
  const Outputs& outputs;
  const std::vector<std::filesystem::path>& files;  // One for each output, or none.
  const std::optional<Rankings>& top;
};

struct FailureReport {
  std::string_view sample;
  std::string_view reason;
};

// It has the outputs' values only if it has neither their files nor top scores.
std::string to_json(const RunReport& report);
std::string to_json(const FailureReport& report);
std::string to_json(const BenchReport& report);
std::string to_json(const std::vector<Step>& steps);

// Chrome's trace event format, which Perfetto reads.
std::string to_trace(const std::vector<Step>& steps);

// Each step on a GPU, except a copy to the CPU, is one launch of a kernel or one call of a library.
inline int64_t launches(const std::vector<Step>& steps) {
  return std::ranges::count_if(
      steps, [](const Step& step) { return step.device == Device::cuda && step.operation != "Download"; });
}

inline double gflops(const Step& step) { return step.seconds > 0 ? step.flops / step.seconds / 1e9 : 0; }

}  // namespace sprat::command
