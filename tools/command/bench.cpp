// `sprat bench`: times whole calls of the public API.
#include <fstream>
#include <future>

#include "feed.hpp"
#include "json.hpp"
#include "text.hpp"
#include "timing.hpp"

namespace sprat::command {
namespace {

using Calls = std::vector<std::vector<Input>>;

// The milliseconds of each call. It goes through the calls a whole number of times, so that each weighs the same.
std::vector<double> time_caller(const Model& model, const Calls& calls, const Request& request, double duration_ms) {
  std::vector<double> times;
  const Stopwatch clock;
  for (double now = 0; times.empty() || times.size() % calls.size() != 0 || now < duration_ms;) {
    const std::vector<Input>& inputs = calls[times.size() % calls.size()];
    const double start = clock.ms();
    model.run(inputs, request.run_options());
    now = clock.ms();
    times.push_back(now - start);
  }
  return times;
}

std::vector<double> time_callers(const Model& model, const Calls& calls, const Request& request, double duration_ms) {
  const auto caller = [&] { return time_caller(model, calls, request, duration_ms); };
  std::vector<std::future<std::vector<double>>> others(request.callers - 1);
  for (auto& other : others) other = std::async(std::launch::async, caller);
  std::vector<double> times = caller();
  for (auto& other : others) {
    const std::vector<double> more = other.get();
    times.insert(times.end(), more.begin(), more.end());
  }
  return times;
}

double megabytes(size_t bytes) { return static_cast<double>(bytes) / 1e6; }

// Not from getrusage, whose peak includes that of the process that started this one.
size_t peak_resident_bytes() {
  constexpr std::string_view key = "VmHWM:";
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(key)) return 1024 * std::stoull(line.substr(key.size()));
  }
  return 0;
}

BenchReport measure(const Model& model, const std::vector<Feed>& feeds, const Request& request) {
  BenchReport report{.threads = model.threads(), .callers = request.callers};
  report.instruction_set = model.instruction_set();
  report.device = model.device();
  Calls calls;
  for (const Feed& feed : feeds) {
    calls.push_back(feed.inputs());
    const Stopwatch running;
    showing_inputs(feed, [&] { model.run(calls.back(), request.run_options()); });
    if (calls.size() == 1) report.first_run_ms = running.ms();
  }
  time_callers(model, calls, request, warm_up_ms);

  const Stopwatch timing;
  const std::vector<double> times = time_callers(model, calls, request, 1e3 * request.seconds);
  report.runs_per_second = 1e3 * static_cast<double>(times.size()) / timing.ms();
  report.runs = times.size();
  report.peak_rss_mb = megabytes(peak_resident_bytes());
  report.median_ms = quantile(times, 0.5);
  report.p90_ms = quantile(times, 0.9);

  const MemoryUse memory = model.memory_use();
  report.weights_mb = megabytes(memory.weight_bytes);
  report.arena_mb = megabytes(memory.arena_bytes);
  report.live_mb = megabytes(memory.live_bytes);
  return report;
}

void print_report(const BenchReport& report, const std::vector<Feed>& feeds) {
  Table table("ll");
  for (const Feed& feed : feeds) table.add({"Inputs", feed.describe()});
  table.add({"Device", report.device});
  table.add({"Threads", text("{}, with {}", report.threads, report.instruction_set)});
  if (report.callers > 1) table.add({"Callers", std::to_string(report.callers)});
  table.add({"Load", text("{:.3f} ms", report.load_ms)});
  table.add({"First run", text("{:.3f} ms", report.first_run_ms)});
  table.add({"Median", text("{:.3f} ms", report.median_ms)});
  table.add({"90th percentile", text("{:.3f} ms", report.p90_ms)});
  table.add({"Runs", text("{}, {:.1f} a second", report.runs, report.runs_per_second)});
  table.add({"Weights", text("{:.1f} MB", report.weights_mb)});
  table.add({"Arena", text("{:.1f} MB, of which at most {:.1f} MB is live", report.arena_mb, report.live_mb)});
  table.add({"Peak resident", text("{:.1f} MB", report.peak_rss_mb)});
  table.print();
}

}  // namespace

void bench(const Request& request) {
  const Stopwatch loading;
  const Model model = Model::load(request.model, request.options);
  const double load_ms = loading.ms();
  const std::vector<Feed> feeds = complete_feeds(model, request);
  BenchReport report = measure(model, feeds, request);
  report.load_ms = load_ms;
  if (request.json) {
    print(to_json(report));
  } else {
    print_report(report, feeds);
  }
}

}  // namespace sprat::command
