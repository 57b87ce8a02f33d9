// Decides when a batch starts, and who is in it. Its threads sleep whenever they have nothing to do.
#include "queue.hpp"

#include <algorithm>

#include "refusal.hpp"

namespace server {

Queue::Queue(const QueueSettings& settings, Run run) : settings_(settings), run_(std::move(run)) {
  threads_.emplace_back([this](const std::stop_token& stop) { expire_jobs(stop); });
  for (int runner = 0; runner < settings.runners; ++runner) {
    threads_.emplace_back([this](const std::stop_token& stop) { run_batches(stop); });
  }
}

void Queue::push(Job job) {
  {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(std::move(job));
  }
  changed_.notify_all();
}

size_t Queue::size() {
  const std::scoped_lock lock(mutex_);
  return jobs_.size();
}

void Queue::run_batches(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  // A job that finds this thread idle starts at once.
  while (changed_.wait(lock, stop, [this] { return !jobs_.empty(); })) {
    std::vector<Job> batch = take_batch();
    lock.unlock();
    run_(std::exchange(batch, {}));
    lock.lock();
    // Jobs that came during that run are a sign that more will come, so their batch gets time to fill.
    while (Clock::now() < worth_waiting_until()) changed_.wait_until(lock, worth_waiting_until());
  }
}

void Queue::expire_jobs(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !jobs_.empty(); })) {
    const Clock::time_point due = first_deadline();
    changed_.wait_until(lock, stop, due, [&] { return first_deadline() < due; });
    jobs_.remove_if([now = Clock::now()](const Job& job) {
      if (job.deadline > now) return false;
      job.finish({.failure = std::make_exception_ptr(Refusal(Status::too_late, "the deadline passed in the queue"))});
      return true;
    });
  }
}

Clock::time_point Queue::worth_waiting_until() const {
  if (jobs_.empty()) return {};
  Clock::time_point until = jobs_.front().queued + settings_.max_wait;
  int64_t rows = 0;
  for (const Job& job : jobs_) {
    rows += job.rows;
    if (job.rows == 0 || rows >= settings_.max_batch_rows) return {};
    until = std::min(until, halfway(job.queued, job.deadline));  // Leaves it time to run.
  }
  return until;
}

Clock::time_point Queue::first_deadline() const {
  return jobs_.empty() ? Clock::time_point::max() : std::ranges::min_element(jobs_, {}, &Job::deadline)->deadline;
}

// The oldest job always goes, so none can starve.
std::vector<Job> Queue::take_batch() {
  std::vector<Job> batch;
  int64_t rows = 0;
  for (auto job = jobs_.begin(); job != jobs_.end();) {
    if (batch.empty() || (rows + job->rows <= settings_.max_batch_rows && can_join(batch.front(), *job))) {
      rows += job->rows;
      batch.push_back(std::move(*job));
      job = jobs_.erase(job);
    } else {
      ++job;
    }
  }
  return batch;
}

}  // namespace server
