// Loads a model, and takes each request from its admission to its response.
#include "endpoint.hpp"

#include <algorithm>

#include "log.hpp"
#include "request.hpp"
#include "responses.hpp"

namespace server {
namespace {

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

Status status_of(sprat::ErrorCode code) {
  switch (code) {
    case sprat::ErrorCode::invalid:
    case sprat::ErrorCode::unsupported:  // The model has loaded, so it is these inputs that sprat cannot run.
      return Status::bad_request;
    case sprat::ErrorCode::too_large:
      return Status::too_large;
    case sprat::ErrorCode::timeout:
      return Status::too_late;
    case sprat::ErrorCode::cancelled:
      return Status::client_left;
    default:
      return Status::fault;
  }
}

// Replies with the error if `step` throws.
template <class Step>
void attempt(const Reply& reply, Step step) {
  try {
    step();
  } catch (const Refusal& refusal) {
    reply(error_response(refusal));
  } catch (const sprat::Error& error) {
    reply(error_response(Refusal(status_of(error.code()), error.what())));
  } catch (const std::exception& error) {
    reply(error_response(Refusal(Status::fault, error.what())));
  }
}

// Does the work of a first run, if the model fixes every size but the number of rows.
void warm(const sprat::Model& model, int64_t rows, const Settings& settings) {
  std::vector<sprat::Input> inputs;
  for (const sprat::Port& port : model.inputs()) {
    if (port.has_default) continue;
    if (!port.shape) return;
    std::vector<int64_t> shape;
    for (const sprat::Dim& dim : *port.shape) {
      if (!dim.size && !shape.empty()) return;
      shape.push_back(dim.size.value_or(rows));
    }
    inputs.emplace_back(port.name, sprat::blank(port.element, shape));
  }
  model.warm(inputs, settings.queue.runners, {.deadline = sprat::after(settings.request.timeout)});
}

sprat::Model load(const ModelSettings& identity, const Settings& settings) {
  auto model = sprat::Model::load(identity.file, settings.options);
  for (const sprat::Port& port : model.inputs()) {
    if (is_served(port) || port.has_default) continue;
    throw std::runtime_error("input '" + port.name + "' is " + to_string(port) + ", which the protocol cannot carry");
  }
  if (identity.batches) require_batch_axis(model);
  try {
    // The largest batch comes first, so that memory grows once. All sizes below a large one would take too long.
    const int64_t largest = identity.batches ? settings.queue.max_batch_rows : 1;
    for (int64_t rows = largest; rows > 0; rows = std::min<int64_t>(rows - 1, 8)) warm(model, rows, settings);
  } catch (const sprat::Error& error) {
    // Zeros need not be valid inputs.
    report("model '" + identity.name + "' is not warmed: " + error.what());
  }
  return model;
}

}  // namespace

Endpoint::Endpoint(ModelSettings identity, const Settings& settings, Metrics& metrics, Offload offload)
    : identity_(std::move(identity)),
      limits_(settings.request),
      max_in_flight_(settings.queue.max_requests),
      metrics_(metrics),
      labels_(label("model", identity_.name) + "," + label("version", identity_.version)),
      offload_(std::move(offload)),
      model_(load(identity_, settings)),
      queue_(settings.queue, [this](std::span<const Job> batch) { run(batch); }) {}

void Endpoint::infer(const HttpRequest& http, const Reply& reply) {
  if (http.phase == Phase::draining || in_flight_ >= max_in_flight_) {
    count(Status::unavailable);
    const char* reason = http.phase == Phase::draining ? "the server is shutting down" : "the model's queue is full";
    return reply(error_response(Refusal(Status::unavailable, reason)));
  }
  ++in_flight_;  // Only this thread adds, so the check above still holds.
  const Clock::time_point admitted = Clock::now();
  const Reply release = [this, reply, admitted](HttpResponse response) {
    count(response.status);
    metrics_.request_seconds.add(labels_, seconds_since(admitted));
    --in_flight_;
    reply(std::move(response));
  };
  offload_([this, &http, admitted, release] { attempt(release, [&] { enqueue(http, admitted, release); }); });
}

void Endpoint::update_gauges() {
  metrics_.in_flight.set(labels_, static_cast<double>(in_flight_));
  metrics_.queued.set(labels_, static_cast<double>(queue_.size()));
}

void Endpoint::enqueue(const HttpRequest& http, Clock::time_point admitted, const Reply& reply) {
  InferRequest request = read_request(http, model_, limits_);
  Job job{.inputs = std::move(request.inputs),
          .queued = Clock::now(),
          .deadline = admitted + request.timeout,
          .client_left = http.client_left};
  if (identity_.batches) job.rows = batch_rows(model_, job.inputs);
  // The response is written elsewhere, so that the next run need not wait for it.
  job.finish = [this, request = std::move(request), reply](Outcome outcome) {
    offload_([this, request, reply, outcome = std::move(outcome)] {
      attempt(reply, [&] {
        if (outcome.failure) std::rethrow_exception(outcome.failure);
        reply(infer_response(identity_, request, outcome.outputs));
      });
    });
  };
  queue_.push(std::move(job));
}

void Endpoint::run(std::span<const Job> batch) {
  for (const Job& job : batch) metrics_.wait_seconds.add(labels_, seconds_since(job.queued));
  const auto measured = [&](size_t requests, auto run) {
    metrics_.batch_requests.add(labels_, static_cast<double>(requests));
    const Clock::time_point start = Clock::now();
    auto result = run();
    metrics_.run_seconds.add(labels_, seconds_since(start));
    return result;
  };
  if (batch.size() > 1) {
    if (auto outputs = measured(batch.size(), [&] { return run_together(model_, batch); })) {
      for (size_t at = 0; at < batch.size(); ++at) batch[at].finish({.outputs = std::move((*outputs)[at])});
      return;
    }
  }
  // After a batch has failed, this finds the job at fault, and keeps its error from the others.
  for (const Job& job : batch) job.finish(measured(1, [&] { return run_alone(model_, job); }));
}

void Endpoint::count(Status status) { metrics_.inferences.add(labels_ + "," + label(status)); }

}  // namespace server
