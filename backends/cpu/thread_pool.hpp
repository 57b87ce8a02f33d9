// The threads of one model.
#pragma once

#include <array>
#include <atomic>
#include <thread>
#include <vector>

#include "backends/executor.hpp"

namespace sprat::cpu {

// The cores that the process may use, by its affinity and its container's quota.
int usable_cores();

// The caller works, and idle workers join it; nobody waits for a worker that has taken no part. Any number of threads
// may call at once. Workers spin briefly, then sleep.
class ThreadPool final : public Executor {
 public:
  // Marks a thread as busy with the model, so that workers stand back where callers alone fill the cores.
  class Caller {
   public:
    explicit Caller(ThreadPool& pool) : pool_(pool) { ++pool_.callers_; }
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;
    ~Caller() { --pool_.callers_; }

   private:
    ThreadPool& pool_;
  };

  explicit ThreadPool(int threads);
  ~ThreadPool() override;

  int threads() const override { return threads_; }
  void parallel_for(int64_t parts, Body body) override;

 private:
  struct Parts {
    uint32_t begin = 0;
    uint32_t end = 0;
  };
  // A thread's own parts. It takes from the front, and others from the back.
  struct alignas(64) Share {
    alignas(8) std::atomic<Parts> parts;
  };
  // Jobs are reused and never freed, so a late worker may always look at one.
  struct alignas(64) Job {
    std::atomic<bool> taken;
    std::atomic<int64_t> unfinished;
    const Body* body = nullptr;
    std::vector<Share> shares;
  };

  Job* take_job();
  void help(Job& job, int thread) const;
  bool is_wanted(int thread) const { return thread + callers_.load(std::memory_order_relaxed) <= threads_; }
  void await_news(uint32_t seen, int thread);
  void work(int thread);
  void stop();

  int threads_;
  std::array<Job, 8> jobs_;
  alignas(64) std::atomic<uint32_t> news_;  // Counts the jobs posted.
  std::atomic<int> sleepers_;
  std::atomic<int> callers_;
  std::atomic<bool> stopping_;
  std::vector<std::jthread> workers_;
};

}  // namespace sprat::cpu
