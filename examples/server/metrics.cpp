// The server's metrics, and their text.
#include "metrics.hpp"

#include <unistd.h>

#include <cmath>
#include <ctime>
#include <fstream>
#include <sstream>
#include <utility>

namespace server {
namespace {

const std::vector<double> seconds{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30};

std::string text_of_one(std::string name, std::string type, std::string help, double value) {
  Metric metric(std::move(name), std::move(type), std::move(help));
  metric.add("", value);
  return metric.text();
}

std::string process_text() {
  double pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> resident_pages;
  const double resident_bytes = resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE));
  const double cpu_seconds = static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  return text_of_one("process_resident_memory_bytes", "gauge", "Resident memory.", resident_bytes) +
         text_of_one("process_cpu_seconds_total", "counter", "CPU time, of all threads.", cpu_seconds);
}

}  // namespace

std::string label(std::string_view name, std::string_view value) {
  std::string text = std::string(name) + "=\"";
  for (const char letter : value) {
    if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

Metric::Metric(std::string name, std::string type, std::string help, std::vector<double> bounds)
    : name_(std::move(name)), type_(std::move(type)), help_(std::move(help)), bounds_(std::move(bounds)) {
  if (!bounds_.empty()) bounds_.push_back(INFINITY);
}

void Metric::add(const std::string& labels, double value) {
  const std::scoped_lock lock(mutex_);
  Series& series = series_[labels];
  series.sum += value;
  series.buckets.resize(bounds_.size());
  for (size_t at = 0; at < bounds_.size(); ++at) series.buckets[at] += value <= bounds_[at];
}

void Metric::set(const std::string& labels, double value) {
  const std::scoped_lock lock(mutex_);
  series_[labels].sum = value;
}

std::string Metric::text() const {
  std::ostringstream out;
  out.precision(15);
  out << "# HELP " << name_ << ' ' << help_ << "\n# TYPE " << name_ << ' ' << type_ << '\n';
  const std::scoped_lock lock(mutex_);
  for (const auto& [labels, series] : series_) {
    const std::string braced = labels.empty() ? " " : "{" + labels + "} ";
    if (bounds_.empty()) {
      out << name_ << braced << series.sum << '\n';
      continue;
    }
    for (size_t at = 0; at < bounds_.size(); ++at) {
      out << name_ << "_bucket{" << labels << ",le=\"";
      (std::isinf(bounds_[at]) ? out << "+Inf" : out << bounds_[at]) << "\"} " << series.buckets[at] << '\n';
    }
    out << name_ << "_sum" << braced << series.sum << '\n';
    out << name_ << "_count" << braced << series.buckets.back() << '\n';
  }
  return out.str();
}

Metrics::Metrics()
    : responses("sprat_http_responses_total", "counter", "Responses of every kind, by status."),
      inferences("sprat_inferences_total", "counter", "Inference requests, by status."),
      in_flight("sprat_inferences_in_flight", "gauge", "Inference requests that are admitted and not yet answered."),
      queued("sprat_inferences_queued", "gauge", "Inference requests that wait for a run."),
      request_seconds("sprat_inference_seconds", "histogram", "From admitting a request to its response.", seconds),
      wait_seconds("sprat_queue_seconds", "histogram", "How long a request waited for its run.", seconds),
      run_seconds("sprat_run_seconds", "histogram", "How long a run took.", seconds),
      batch_requests("sprat_batch_requests", "histogram", "Requests in a run.", {1, 2, 4, 8, 16, 32, 64, 128}) {}

std::string Metrics::text() const {
  return responses.text() + inferences.text() + in_flight.text() + queued.text() + request_seconds.text() +
         wait_seconds.text() + run_seconds.text() + batch_requests.text() + process_text();
}

}  // namespace server
