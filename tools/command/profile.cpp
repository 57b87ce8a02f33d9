// `sprat profile`: where a run's time goes.
#include <algorithm>
#include <map>

#include "feed.hpp"
#include "files.hpp"
#include "json.hpp"
#include "text.hpp"
#include "timing.hpp"

namespace sprat::command {
namespace {

// The last run's steps, and the seconds that each took in every run.
struct Samples {
  std::vector<Step> last;
  std::vector<std::vector<double>> seconds;
};

Samples sample(const Model& model, const Feed& feed, const Request& request) {
  const std::vector<Input> inputs = feed.inputs();
  const Stopwatch warming;
  showing_inputs(feed, [&] { model.run(inputs, request.run_options()); });
  while (warming.ms() < warm_up_ms) model.run(inputs, request.run_options());

  Samples samples;
  for (int run = 0; run < request.runs; ++run) {
    samples.last = model.profile(inputs);
    // Runs that take different branches cannot be compared step by step.
    if (samples.seconds.size() != samples.last.size()) samples.seconds.assign(samples.last.size(), {});
    for (size_t i = 0; i < samples.last.size(); ++i) samples.seconds[i].push_back(samples.last[i].seconds);
  }
  return samples;
}

std::vector<Step> median_steps(const Samples& samples) {
  std::vector<Step> steps = samples.last;
  for (size_t i = 0; i < steps.size(); ++i) steps[i].seconds = quantile(samples.seconds[i], 0.5);
  return steps;
}

// The time and work of several steps.
struct Total {
  Step sum;
  size_t count = 0;

  void add(const Step& step) {
    sum.seconds += step.seconds;
    sum.flops += step.flops;
    ++count;
  }
};

// The columns "ms", "Share" and "GFLOP/s", then `rest`.
std::vector<std::string> row_of(const Step& step, const Total& all, std::initializer_list<std::string> rest) {
  const double share = all.sum.seconds > 0 ? step.seconds / all.sum.seconds : 0;
  std::vector<std::string> row{text("{:.3f}", 1e3 * step.seconds), text("{:.1f}%", 100 * share),
                               step.flops > 0 ? text("{:.1f}", gflops(step)) : "-"};
  row.insert(row.end(), rest);
  return row;
}

// A fused step may stand for dozens of nodes. The JSON and the trace name them all.
std::string first_nodes(const std::vector<std::string>& names) {
  constexpr size_t most = 4;
  if (names.size() <= most) return join(names);
  return text("{} and {} more", join({names.begin(), names.begin() + most}), names.size() - most);
}

void print_steps(const std::vector<Step>& steps, const Total& all) {
  Table table("rrrllllll");
  table.add({"ms", "Share", "GFLOP/s", "Device", "Precision", "Kernel", "Operation", "Output", "Nodes"});
  for (const Step& step : steps) {
    table.add(row_of(
        step, all,
        {to_string(step.device), step.precision, step.kernel, step.operation, step.output, first_nodes(step.origins)}));
  }
  table.print();
}

void print_kernels(const std::vector<Step>& steps, const Total& all) {
  std::map<std::string, Total> by_name;
  for (const Step& step : steps) by_name[step.kernel].add(step);
  std::vector<std::pair<std::string, Total>> totals(by_name.begin(), by_name.end());
  std::ranges::sort(totals, std::greater(), [](const auto& entry) { return entry.second.sum.seconds; });
  totals.emplace_back("total", all);

  Table table("rrrlr");
  table.add({"ms", "Share", "GFLOP/s", "Kernel", "Steps"});
  for (const auto& [kernel, total] : totals) table.add(row_of(total.sum, all, {kernel, std::to_string(total.count)}));
  table.print();
}

}  // namespace

void profile(const Request& request) {
  const Model model = Model::load(request.model, request.options);
  const Samples samples = sample(model, single_feed(model, request), request);
  if (!request.trace.empty()) write_file(request.trace, to_trace(samples.last));

  const std::vector<Step> steps = median_steps(samples);
  if (request.json) {
    print(to_json(steps));
    return;
  }
  Total all;
  for (const Step& step : steps) all.add(step);
  print_steps(steps, all);
  print();
  print_kernels(steps, all);
  if (request.options.device == Device::cpu) return;
  print();
  print(text("Launches: {}, on {}", launches(steps), model.device()));
}

}  // namespace sprat::command
