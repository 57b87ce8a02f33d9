// Runs requests, alone or joined along their first axis.
#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>

#include "settings.hpp"
#include "values.hpp"

namespace server {

// The outputs of a job, unless it has failed.
struct Outcome {
  Values outputs;
  std::exception_ptr failure;
};

// One request's run.
struct Job {
  Values inputs;
  int64_t rows = 0;  // 0 if it must run alone.
  Clock::time_point queued;
  Clock::time_point deadline;
  std::stop_token client_left;
  std::function<void(Outcome)> finish;  // Called once. After that, the inputs may be gone.
};

inline Clock::time_point halfway(Clock::time_point from, Clock::time_point to) { return from + (to - from) / 2; }

// Throws unless the inputs and outputs share a free first axis. That is needed for batching, but is no proof that it is
// safe: a softmax or a mean over that axis would mix the rows of different clients.
void require_batch_axis(const sprat::Model& model);

// The first size that all the inputs have, or 0 if they cannot be part of a batch.
int64_t batch_rows(const sprat::Model& model, const Values& inputs);
// Whether both have rows, and their inputs differ in nothing else.
bool can_join(const Job& one, const Job& other);

// It stops at the job's deadline, or when its client leaves.
Outcome run_alone(const sprat::Model& model, const Job& job);
// Each job's outputs. Nothing if the run fails, or if an output does not have a row for each row of the inputs.
std::optional<std::vector<Values>> run_together(const sprat::Model& model, std::span<const Job> jobs);

}  // namespace server
