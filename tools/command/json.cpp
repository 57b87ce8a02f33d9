// What `run`, `bench` and `profile` report as JSON.
#include "json.hpp"

#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

namespace sprat::command {
namespace {

using Json = nlohmann::ordered_json;

// One line of ASCII. Bytes of a name that are not UTF-8 become U+FFFD.
std::string dump(const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace); }

Json describe(const Step& step) {
  return {{"operation", step.operation},      {"kernel", step.kernel},      {"output", step.output},
          {"ms", 1e3 * step.seconds},         {"gflops", gflops(step)},     {"nodes", step.origins},
          {"device", to_string(step.device)}, {"precision", step.precision}};
}

// The double that is written with a float's fewest digits: 0.1, and not 0.10000000149011612.
double with_fewest_digits(float value) {
  std::array<char, 32> digits{};
  double wide = 0;
  std::from_chars(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr, wide);
  return wide;
}

template <class T>
Json list_as(const View& tensor) {
  const Tensor converted = Tensor::copy(tensor, element_of<T>);
  Json list = Json::array();
  for (const T value : converted.values<T>()) {
    if constexpr (std::is_same_v<T, float>) {
      list.push_back(with_fewest_digits(value));
    } else {
      list.push_back(value);
    }
  }
  return list;
}

Json list_elements(const View& tensor) {
  if (tensor.element() == Element::string) return tensor.strings();
  if (tensor.element() == Element::boolean) return list_as<bool>(tensor);
  if (tensor.element() == Element::f64) return list_as<double>(tensor);
  if (tensor.element() == Element::u64) return list_as<uint64_t>(tensor);
  return is_float(tensor.element()) ? list_as<float>(tensor) : list_as<int64_t>(tensor);
}

Json describe(const View& value, bool with_values, Json json = Json::object()) {
  json["type"] = to_string(value.element());
  json["shape"] = value.shape();
  if (!with_values) return json;
  if (is_container(value.element())) {
    json["values"] = Json::array();
    for (const View& item : value.items()) json["values"].push_back(describe(item, true));
  } else {
    json["values"] = list_elements(value);
  }
  return json;
}

Json describe(const Rankings& rankings) {
  Json rows = Json::array();
  for (const std::vector<Score>& best : rankings) {
    Json& row = rows.emplace_back(Json::array());
    for (const auto& [index, value, label] : best) {
      row.push_back({{"index", index}, {"score", value}});
      if (label) row.back()["label"] = *label;
    }
  }
  return rows;
}

}  // namespace

std::string to_json(const RunReport& report) {
  Json json;
  if (!report.sample.empty()) json["input"] = report.sample;
  if (report.top) json["top"] = describe(*report.top);
  Json& outputs = json["outputs"] = Json::array();
  for (size_t i = 0; i < report.outputs.size(); ++i) {
    outputs.push_back(
        describe(report.outputs[i], report.files.empty() && !report.top, {{"name", report.ports[i].name}}));
    if (!report.files.empty()) outputs.back()["file"] = report.files[i].string();
  }
  return dump(json);
}

std::string to_json(const FailureReport& report) { return dump({{"input", report.sample}, {"error", report.reason}}); }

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
