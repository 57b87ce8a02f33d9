// Counters, gauges and histograms in Prometheus's text format.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "refusal.hpp"

namespace server {

// name="value", escaped. Join labels with commas. No value may come from a client, or the series would have no bound.
std::string label(std::string_view name, std::string_view value);
inline std::string label(Status status) { return label("code", std::to_string(static_cast<int>(status))); }

// One metric, with a series for each set of labels. Any thread may use it.
class Metric {
 public:
  // `type` is "counter", "gauge" or "histogram". The last has `bounds`, in rising order.
  Metric(std::string name, std::string type, std::string help, std::vector<double> bounds = {});

  // Adds to a counter, or gives a histogram one observation.
  void add(const std::string& labels, double value = 1);
  // For a gauge.
  void set(const std::string& labels, double value);
  std::string text() const;

 private:
  struct Series {
    double sum = 0;
    std::vector<uint64_t> buckets;  // How many values were at most each bound.
  };

  std::string name_;
  std::string type_;
  std::string help_;
  std::vector<double> bounds_;
  mutable std::mutex mutex_;
  std::map<std::string, Series> series_;
};

struct Metrics {
  Metrics();
  std::string text() const;

  Metric responses;
  // These have the model and its version as labels.
  Metric inferences;
  Metric in_flight;
  Metric queued;
  Metric request_seconds;
  Metric wait_seconds;
  Metric run_seconds;
  Metric batch_requests;
};

}  // namespace server
