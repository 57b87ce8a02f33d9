// One version of one model, and the way of a request through it.
#pragma once

#include <atomic>

#include "http.hpp"
#include "metrics.hpp"
#include "queue.hpp"

namespace server {

// Calls a task soon, on a thread that neither serves connections nor runs models.
using Offload = std::function<void(std::function<void()>)>;

class Endpoint {
 public:
  // Loads the model and warms it.
  Endpoint(ModelSettings identity, const Settings& settings, Metrics& metrics, Offload offload);

  const ModelSettings& identity() const { return identity_; }
  const sprat::Model& model() const { return model_; }

  // Returns at once. The request is admitted or shed, then read, queued, run and answered.
  void infer(const HttpRequest& http, const Reply& reply);
  void update_gauges();

 private:
  void enqueue(const HttpRequest& http, Clock::time_point admitted, const Reply& reply);
  void run(std::span<const Job> batch);
  void count(Status status);

  ModelSettings identity_;
  RequestLimits limits_;
  size_t max_in_flight_;
  Metrics& metrics_;
  std::string labels_;
  Offload offload_;
  sprat::Model model_;
  std::atomic<size_t> in_flight_ = 0;
  Queue queue_;  // Last, because its threads use the rest.
};

}  // namespace server
