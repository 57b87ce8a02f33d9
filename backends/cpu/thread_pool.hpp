// The threads of one model or several: our own, or the host's.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "backends/executor.hpp"

namespace sprat::cpu {

// The caller works, and idle workers join it; nobody waits for a worker that has taken no part. Any number of threads
// may call at once. Workers spin briefly, then sleep or return to the host. The child of a fork gets new ones.
class ThreadPool final : public Executor {
 public:
  // Arranges one call of `work(argument)`, on any thread and at any time, even after the pool has ended.
  using Scheduler = std::function<void(void (*work)(void*), void* argument)>;

  // Marks a thread as busy with a model, so that workers stand back where callers alone fill the cores.
  class Caller {
   public:
    explicit Caller(ThreadPool& pool);
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;
    ~Caller() { --callers_; }

   private:
    std::atomic<int>& callers_;
  };

  // With a scheduler, it starts no thread.
  explicit ThreadPool(int threads, Scheduler scheduler = {});
  ~ThreadPool() override;

  int threads() const override;
  void parallel_for(int64_t parts, Body body) override;

 private:
  class Board;

  void start_workers();
  void abandon_workers();
  void recover_from_fork();
  void summon_guests();

  std::shared_ptr<Board> board_;  // Work that the host has queued shares it.
  Scheduler scheduler_;
  std::vector<std::jthread> workers_;
  std::atomic<unsigned> generation_;  // Of the process that has its threads.
};

}  // namespace sprat::cpu
