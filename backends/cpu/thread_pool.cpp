// Callers post jobs on a board. Our own workers watch it for good; the host's threads come to it as guests.
#include "backends/cpu/thread_pool.hpp"

#include <hwy/cache_control.h>

#include <array>
#include <chrono>
#include <exception>
#include <mutex>
#include <system_error>
#include <utility>

#include "backends/stop.hpp"
#include "ops/core/error.hpp"
#include "ops/core/float_mode.hpp"
#include "ops/core/fork.hpp"

namespace sprat::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// Longer than the gaps inside a run and between the runs of a busy service.
constexpr std::chrono::microseconds spin_time{500};
constexpr int spins_a_check = 64;
// After this, a guest takes no more jobs, so that the host's other work gets its turn.
constexpr std::chrono::milliseconds longest_visit{2};

// Set while this thread is in a host's scheduler.
thread_local bool is_summoning = false;

struct alignas(8) Parts {
  uint32_t begin = 0;
  uint32_t end = 0;
};

// A thread's own parts. It takes from the front, and others from the back.
struct alignas(64) Share {
  std::atomic<Parts> parts;
};

// Jobs are reused and never freed, so a late worker may always look at one.
struct alignas(64) Job {
  void help(int thread) {
    const auto threads = static_cast<int>(shares.size());
    int64_t done = 0;
    for (int distance = 0; distance < threads; ++distance) {
      const bool own = distance == 0;
      std::atomic<Parts>& share = shares[(thread + distance) % threads].parts;
      for (Parts left = share.load(std::memory_order_relaxed); left.begin < left.end;) {
        const Parts rest = own ? Parts{left.begin + 1, left.end} : Parts{left.begin, left.end - 1};
        if (!share.compare_exchange_weak(left, rest, std::memory_order_acquire)) continue;
        // Holding a part keeps the job from ending, so its body is valid.
        run(own ? left.begin : rest.end, thread);
        ++done;
        left = rest;
      }
    }
    if (done > 0) unfinished.fetch_sub(done, std::memory_order_release);
  }

  void run(int64_t part, int thread) try { (*body)(part, thread); } catch (...) {
    if (!has_failed.exchange(true, std::memory_order_relaxed)) failure = std::current_exception();
  }

  void finish() {
    help(0);
    for (int64_t spins = 1; unfinished.load(std::memory_order_acquire) > 0; ++spins) {
      // A worker that lost its core in mid-part needs it back.
      spins % (64 * spins_a_check) == 0 ? std::this_thread::yield() : hwy::Pause();
    }
    const std::exception_ptr thrown = std::exchange(failure, nullptr);
    has_failed.store(false, std::memory_order_relaxed);
    taken.store(false, std::memory_order_release);
    if (thrown) std::rethrow_exception(thrown);
  }

  std::atomic<bool> taken;
  std::atomic<bool> has_failed;
  std::atomic<int64_t> unfinished;
  const Executor::Body* body = nullptr;
  std::vector<Share> shares;
  std::exception_ptr failure;  // Of the first part that threw.
};

// The place of one worker, for the host's threads to take in turn.
struct alignas(64) Guest {
  std::atomic<bool> is_summoned;
  std::mutex place;
};

}  // namespace

class ThreadPool::Board {
 public:
  explicit Board(int threads) : threads(threads), guests(threads) {
    for (Job& job : jobs_) job.shares = std::vector<Share>(threads);
  }

  bool is_wanted(int thread) const { return thread + callers.load(std::memory_order_relaxed) <= threads; }

  // Null if the board is full.
  Job* post(int64_t parts, const Body& body) {
    for (Job& job : jobs_) {
      if (job.taken.exchange(true, std::memory_order_acquire)) continue;
      job.body = &body;
      job.unfinished.store(parts, std::memory_order_relaxed);
      for (int thread = 0; thread < threads; ++thread) {
        const auto first = [&](int64_t owner) { return static_cast<uint32_t>(divide_up(parts * owner, threads)); };
        job.shares[thread].parts.store({first(thread), first(thread + 1)}, std::memory_order_release);
      }
      ++news_;
      if (sleepers_ > 0) news_.notify_all();
      return &job;
    }
    return nullptr;
  }

  void work(int thread) {
    for (uint32_t seen = news_; !closed_; seen = news_) {
      help(thread);
      if (spin_for_news(seen, [&] { return is_wanted(thread); })) continue;
      ++sleepers_;
      news_.wait(seen);
      --sleepers_;
    }
  }

  void visit(int thread) {
    Guest& guest = guests[thread];
    // The host has called us back on the spot, and this thread is about to do the job anyway.
    if (is_summoning) return guest.is_summoned.store(false);
    const Stop::Scope none(nullptr);  // This thread may be waiting in a custom operator of some other run.
    const StandardFloatMode mode;
    const std::scoped_lock lock(guest.place);
    const auto leave = Clock::now() + longest_visit;
    for (uint32_t seen = news_;; seen = news_) {
      help(thread);
      if (!spin_for_news(seen, [&] { return callers > 0 && is_wanted(thread) && Clock::now() < leave; })) break;
    }
    guest.is_summoned.exchange(false);
    help(thread);  // With a job that has just been posted, and summoned nobody.
  }

  void close() {
    closed_ = true;
    ++news_;
    news_.notify_all();
  }

  // The child of a fork has none of the threads that were working, waiting or calling.
  void forget_threads() {
    for (Job& job : jobs_) {
      for (Share& share : job.shares) share.parts = Parts();
      job.taken = job.has_failed = false;
      job.failure = nullptr;
    }
    guests = std::vector<Guest>(threads);
    callers = sleepers_ = 0;
  }

  const int threads;
  std::vector<Guest> guests;  // By thread.
  alignas(64) std::atomic<int> callers;

 private:
  void help(int thread) {
    for (Job& job : jobs_) {
      if (is_wanted(thread) && job.taken.load(std::memory_order_relaxed)) job.help(thread);
    }
  }

  // Returns whether any came.
  bool spin_for_news(uint32_t seen, const auto& is_worth_it) const {
    const auto give_up = Clock::now() + spin_time;
    while (is_worth_it() && Clock::now() < give_up) {
      for (int spin = 0; spin < spins_a_check; ++spin) {
        if (news_.load(std::memory_order_acquire) != seen) return true;
        hwy::Pause();
      }
    }
    return false;
  }

  std::atomic<uint32_t> news_;  // Counts the jobs posted.
  std::atomic<int> sleepers_;
  std::atomic<bool> closed_;
  std::array<Job, 8> jobs_;
};

ThreadPool::Caller::Caller(ThreadPool& pool) : callers_(pool.board_->callers) {
  pool.recover_from_fork();
  ++callers_;
}

ThreadPool::ThreadPool(int threads, Scheduler scheduler)
    : board_(std::make_shared<Board>(threads)), scheduler_(std::move(scheduler)), generation_(fork_generation()) {
  try {
    start_workers();
  } catch (...) {
    board_->close();
    throw;
  }
}

ThreadPool::~ThreadPool() {
  if (generation_ != fork_generation()) abandon_workers();
  board_->close();
}

void ThreadPool::start_workers() try {
  if (scheduler_) return;
  for (int thread = 1; thread < threads(); ++thread) workers_.emplace_back(&Board::work, board_.get(), thread);
} catch (const std::system_error& error) {
  fail(ErrorCode::too_large, "only {} of {} threads can be started: {}", workers_.size() + 1, threads(), error.what());
}

// They are another process's, and can be neither joined nor detached.
void ThreadPool::abandon_workers() {
  for (std::jthread& worker : workers_) std::construct_at(&worker);
  workers_.clear();
}

// At the first use, so that a child that runs no model starts no thread.
void ThreadPool::recover_from_fork() {
  if (generation_ == fork_generation()) return;
  static std::mutex recovering;
  const ForkSafeLock lock(recovering);
  if (generation_ == fork_generation()) return;
  abandon_workers();
  board_->forget_threads();
  generation_ = fork_generation();
  start_workers();
}

int ThreadPool::threads() const { return board_->threads; }

void ThreadPool::parallel_for(int64_t parts, Body body) {
  recover_from_fork();
  Job* job = parts > 1 && threads() > 1 && board_->is_wanted(1) ? board_->post(parts, body) : nullptr;
  if (job == nullptr) {
    for (int64_t part = 0; part < parts; ++part) body(part, 0);
    return;
  }
  if (scheduler_) summon_guests();
  job->finish();
}

// A busy host's queue thus holds at most one piece of our work for each thread.
void ThreadPool::summon_guests() {
  struct Summons {
    std::shared_ptr<Board> board;
    int thread;
  };
  const auto answer = [](void* argument) {
    const std::unique_ptr<Summons> summons(static_cast<Summons*>(argument));
    summons->board->visit(summons->thread);
  };
  const bool before = std::exchange(is_summoning, true);
  for (int thread = 1; thread < threads() && board_->is_wanted(thread); ++thread) {
    std::atomic<bool>& is_summoned = board_->guests[thread].is_summoned;
    if (is_summoned.exchange(true)) continue;
    // The job is posted, so nothing may throw.
    auto* summons = new (std::nothrow) Summons{board_, thread};
    summons != nullptr ? scheduler_(answer, summons) : is_summoned.store(false);
  }
  is_summoning = before;
}

}  // namespace sprat::cpu
