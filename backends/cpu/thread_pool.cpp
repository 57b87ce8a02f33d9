#include "backends/cpu/thread_pool.hpp"

#include <hwy/cache_control.h>
#include <sched.h>

#include <chrono>
#include <fstream>
#include <optional>

namespace sprat::cpu {
namespace {

// Longer than the gaps inside a run and between the runs of a busy service.
constexpr std::chrono::microseconds spin_time{500};
constexpr int spins_a_check = 64;

}  // namespace

int usable_cores() {
  cpu_set_t allowed;
  int64_t cores =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : std::thread::hardware_concurrency();
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, divide_up(quota, period));
  }
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

ThreadPool::ThreadPool(int threads) : threads_(threads) {
  for (Job& job : jobs_) job.shares = std::vector<Share>(threads);
  try {
    for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { work(thread); });
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  ++news_;
  news_.notify_all();
}

ThreadPool::Job* ThreadPool::take_job() {
  for (Job& job : jobs_) {
    if (!job.taken.exchange(true, std::memory_order_acquire)) return &job;
  }
  return nullptr;
}

void ThreadPool::parallel_for(int64_t parts, Body body) {
  Job* job = parts > 1 && threads_ > 1 && is_wanted(1) ? take_job() : nullptr;
  if (job == nullptr) {
    for (int64_t part = 0; part < parts; ++part) body(part, 0);
    return;
  }
  job->body = &body;
  job->unfinished.store(parts, std::memory_order_relaxed);
  for (int thread = 0; thread < threads_; ++thread) {
    const auto first = [&](int64_t owner) { return static_cast<uint32_t>(divide_up(parts * owner, threads_)); };
    job->shares[thread].parts.store({first(thread), first(thread + 1)}, std::memory_order_release);
  }
  ++news_;
  if (sleepers_ > 0) news_.notify_all();

  help(*job, 0);
  for (int64_t spins = 1; job->unfinished.load(std::memory_order_acquire) > 0; ++spins) {
    // A worker that lost its core in mid-part needs it back.
    spins % (64 * spins_a_check) == 0 ? std::this_thread::yield() : hwy::Pause();
  }
  job->taken.store(false, std::memory_order_release);
}

void ThreadPool::help(Job& job, int thread) const {
  int64_t done = 0;
  for (int distance = 0; distance < threads_; ++distance) {
    const bool own = distance == 0;
    std::atomic<Parts>& share = job.shares[(thread + distance) % threads_].parts;
    for (Parts left = share.load(std::memory_order_relaxed); left.begin < left.end;) {
      const Parts rest = own ? Parts{left.begin + 1, left.end} : Parts{left.begin, left.end - 1};
      if (!share.compare_exchange_weak(left, rest, std::memory_order_acquire)) continue;
      // Holding a part keeps the job from ending, so its body is valid.
      (*job.body)(own ? left.begin : rest.end, thread);
      ++done;
      left = rest;
    }
  }
  if (done > 0) job.unfinished.fetch_sub(done, std::memory_order_release);
}

void ThreadPool::await_news(uint32_t seen, int thread) {
  const auto give_up = std::chrono::steady_clock::now() + spin_time;
  while (is_wanted(thread) && std::chrono::steady_clock::now() < give_up) {
    for (int spin = 0; spin < spins_a_check; ++spin) {
      if (news_.load(std::memory_order_acquire) != seen) return;
      hwy::Pause();
    }
  }
  ++sleepers_;
  news_.wait(seen);
  --sleepers_;
}

void ThreadPool::work(int thread) {
  for (uint32_t seen = news_; !stopping_; seen = news_) {
    for (Job& job : jobs_) {
      if (is_wanted(thread) && job.taken.load(std::memory_order_relaxed)) help(job, thread);
    }
    await_news(seen, thread);
  }
}

}  // namespace sprat::cpu
