// Sharing a loop among threads when that pays.
#pragma once

#include <utility>

#include "backends/executor.hpp"
#include "backends/stop.hpp"

namespace sprat::cpu {

// Into how many parts to cut `count` items that take about `cycles` in all.
inline int64_t parts_for(double cycles, int64_t count, int threads) {
  constexpr double least_cycles_a_part = 5000;  // Handing a part to another core costs a good fraction of this.
  constexpr int most_parts_a_thread = 8;        // So that a thread that is held up leaves work to the others.
  const auto affordable = static_cast<int64_t>(cycles / least_cycles_a_part);
  if (threads == 1 || affordable < 2) return 1;
  const int64_t parts = std::min({affordable, count, int64_t{threads} * most_parts_a_thread});
  return parts > threads ? parts / threads * threads : parts;
}

// Calls `body(items, thread)` on intervals that cover [0, count).
inline void parallel(Executor& executor, double cycles, int64_t count, absl::FunctionRef<void(Interval, int)> body) {
  int64_t parts = parts_for(cycles, count, executor.threads());
  // A run can stop only between parts.
  if (cycles > Stop::cycles_a_look && Stop::current() != nullptr) {
    constexpr double most_parts = 1 << 20;
    const auto short_parts = static_cast<int64_t>(std::min(cycles / Stop::cycles_a_look, most_parts));
    parts = std::max(parts, std::min(count, round_up(short_parts, executor.threads())));
  }
  executor.parallel_for(parts, [&](int64_t part, int thread) { body(share_of(count, part, parts), thread); });
}

// Carves arrays out of a thread's scratch memory.
class Scratch {
 public:
  explicit Scratch(std::byte* memory) : next_(memory) {}

  template <class T>
  static size_t bytes_for(int64_t count) {
    return round_up(count * static_cast<int64_t>(sizeof(T)), 64);
  }

  template <class T>
  T* take(int64_t count) {
    return reinterpret_cast<T*>(std::exchange(next_, next_ + bytes_for<T>(count)));
  }

  // All that is left.
  template <class T = std::byte>
  T* rest() const {
    return reinterpret_cast<T*>(next_);
  }

 private:
  std::byte* next_;
};

}  // namespace sprat::cpu
