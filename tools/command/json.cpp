// What `bench` and `profile` report as JSON.
#include "json.hpp"

#include <nlohmann/json.hpp>

namespace sprat::command {
namespace {

using Json = nlohmann::ordered_json;

// One line of ASCII. Bytes of a name that are not UTF-8 become U+FFFD.
std::string dump(const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace); }

Json describe(const Step& step) {
  return {{"operation", step.operation},     {"kernel", step.kernel},  {"output", step.output},
          {"ms", 1e3 * step.seconds},        {"gflops", gflops(step)}, {"nodes", step.origins},
          {"device", to_string(step.device)}};
}

}  // namespace

std::string to_json(const BenchReport& report) {
  return dump({
      {"load_ms", report.load_ms},
      {"first_run_ms", report.first_run_ms},
      {"median_ms", report.median_ms},
      {"p90_ms", report.p90_ms},
      {"runs", report.runs},
      {"runs_per_second", report.runs_per_second},
      {"peak_rss_mb", report.peak_rss_mb},
      {"weights_mb", report.weights_mb},
      {"arena_mb", report.arena_mb},
      {"live_mb", report.live_mb},
      {"threads", report.threads},
      {"callers", report.callers},
      {"instruction_set", report.instruction_set},
      {"device", report.device},
  });
}

std::string to_json(const std::vector<Step>& steps) {
  Json list = Json::array();
  for (const Step& step : steps) list.push_back(describe(step));
  return dump({{"steps", list}, {"launches", launches(steps)}});
}

std::string to_trace(const std::vector<Step>& steps) {
  Json events = Json::array();
  for (const Step& step : steps) {
    events.push_back({
        {"name", step.operation},
        {"cat", step.kernel},
        {"ph", "X"},  // A complete event, with its start and duration in microseconds.
        {"ts", 1e6 * step.start_seconds},
        {"dur", 1e6 * step.seconds},
        {"pid", 1},
        {"tid", 1},
        {"args", describe(step)},
    });
  }
  return dump({{"traceEvents", events}});
}

}  // namespace sprat::command
