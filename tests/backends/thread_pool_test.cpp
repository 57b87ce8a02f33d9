#include "backends/cpu/thread_pool.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <fstream>
#include <latch>

#include "backends/cpu/parallel.hpp"
#include "backends/cpu/queue.hpp"

namespace sprat::cpu {
namespace {

void start_thread(void (*work)(void*), void* argument) { std::thread(work, argument).detach(); }

// 'R' while it runs or wants to, 'S' while it sleeps, and '?' once it has ended.
char state_of(pid_t thread) {
  std::string line;
  std::getline(std::ifstream(text("/proc/self/task/{}/stat", thread)), line);
  return line.empty() ? '?' : line[line.rfind(')') + 2];
}

TEST_CASE("each part runs once, and parts that run together have different threads, however many call at once") {
  constexpr int threads = 4;
  ThreadPool pool(threads, GENERATE(false, true) ? start_thread : ThreadPool::Scheduler());
  std::atomic<int> faults = 0;
  const auto call_often = [&] {
    for (int round = 0; round < 500; ++round) {
      std::vector<int> runs(round % 40);
      std::array<std::atomic<bool>, threads> busy{};
      pool.parallel_for(std::ssize(runs), [&](int64_t part, int thread) {
        if (busy.at(thread).exchange(true)) ++faults;
        ++runs[part];
        busy.at(thread) = false;
      });
      if (std::ranges::count(runs, 1) != std::ssize(runs)) ++faults;
    }
  };
  for (const int callers : {1, 12}) {
    std::vector<std::jthread> all;
    all.reserve(callers);
    for (int i = 0; i < callers; ++i) all.emplace_back(call_often);
  }
  CHECK(faults == 0);
}

TEST_CASE("what a worker's part throws reaches the caller, once no part runs") {
  ThreadPool pool(2, GENERATE(false, true) ? start_thread : ThreadPool::Scheduler());
  std::latch both_run(2);
  std::atomic<int> ended = 0;
  const auto throw_on_worker = [&](int64_t, int thread) {
    both_run.arrive_and_wait();
    if (thread == 1) throw std::bad_alloc();
    ++ended;
  };
  CHECK_THROWS_AS(pool.parallel_for(2, throw_on_worker), std::bad_alloc);
  CHECK(ended == 1);
  pool.parallel_for(9, [&](int64_t, int) { ++ended; });
  CHECK(ended == 10);
}

TEST_CASE("a worker that has helped goes to sleep, or back to its host") {
  const bool is_hosted = GENERATE(false, true);
  ThreadPool pool(2, is_hosted ? start_thread : ThreadPool::Scheduler());
  std::array<pid_t, 2> ids{};
  std::latch both(2);
  pool.parallel_for(2, [&](int64_t, int thread) {
    ids[thread] = static_cast<pid_t>(syscall(SYS_gettid));
    both.arrive_and_wait();
  });
  const char idle = is_hosted ? '?' : 'S';
  int looks = 0;  // In a row, since a worker may also sleep for a moment on its way out of the latch.
  for (int attempt = 0; attempt < 60'000 && looks < 10; ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    looks = state_of(ids[1]) == idle ? looks + 1 : 0;
  }
  CHECK(looks == 10);
}

TEST_CASE("a stop ends a long task between its parts, and nothing after them runs") {
  ThreadPool pool(1);
  const auto cancelled = std::make_shared<std::atomic<bool>>();
  const Stop stop{.cancelled = cancelled};
  int64_t done = 0;
  Schedule schedule{.steps = {0}};
  schedule.tasks.push_back({.run = [&](const Workspace& workspace) {
    parallel(workspace.executor, 100 * Stop::cycles_a_look, 1000, [&](Interval items, int) {
      done += items.size();
      *cancelled = true;
    });
    done = -1;
  }});
  const std::unique_ptr<Queue> queue = make_queue(pool);
  const Stop::Scope scope(&stop);
  CHECK_THROWS_AS(queue->prepare(schedule)->run({}, {}, {}), Stopped);
  CHECK(done == 10);
}

}  // namespace
}  // namespace sprat::cpu
