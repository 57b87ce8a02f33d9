// The jobs that wait for one model, and the threads that take them in batches.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "batch.hpp"

namespace server {

class Queue {
 public:
  // `run` gets the jobs of a batch, and finishes each. A job that is still waiting at its deadline fails.
  using Run = std::function<void(std::span<const Job>)>;
  Queue(const QueueSettings& settings, Run run);

  void push(Job job);
  size_t size();

 private:
  void run_batches(const std::stop_token& stop);
  void expire_jobs(const std::stop_token& stop);

  // These three need the lock.
  Clock::time_point worth_waiting_until() const;
  Clock::time_point first_deadline() const;
  std::vector<Job> take_batch();

  QueueSettings settings_;
  Run run_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Job> jobs_;
  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

}  // namespace server
