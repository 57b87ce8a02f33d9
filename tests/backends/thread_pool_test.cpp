#include "backends/cpu/thread_pool.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>

namespace sprat::cpu {
namespace {

TEST_CASE("each part runs once, and parts that run together have different threads, however many call at once") {
  constexpr int threads = 4;
  ThreadPool pool(threads);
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

}  // namespace
}  // namespace sprat::cpu
