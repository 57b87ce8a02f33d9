// The threads and scratch memory that a run lends to its tasks.
#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace sprat {

struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  Interval shifted(int64_t by) const { return {begin + by, end + by}; }
};

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return divide_up(a, multiple) * multiple; }

// Part `part` of [0, count) cut into `parts` nearly equal ones, at multiples of `grain`.
constexpr Interval share_of(int64_t count, int64_t part, int64_t parts, int64_t grain = 1) {
  const int64_t grains = divide_up(count, grain);
  return {std::min(count, grains * part / parts * grain), std::min(count, grains * (part + 1) / parts * grain)};
}

class Executor {
 public:
  // `thread` is below `threads()`, and differs among the parts that run at once.
  using Body = absl::FunctionRef<void(int64_t part, int thread)>;

  virtual ~Executor() = default;

  virtual int threads() const = 0;
  // Returns when `body` has run for each of [0, parts). A thread tends to get the same share of the parts each time.
  // If parts throw, so does this, once none is running.
  virtual void parallel_for(int64_t parts, Body body) = 0;
};

struct Workspace {
  Executor& executor;
  std::byte* scratch_base = nullptr;
  size_t scratch_pitch = 0;

  // At least `Task::scratch_bytes`, aligned to 64.
  std::byte* scratch(int thread) const { return scratch_base + thread * scratch_pitch; }
};

}  // namespace sprat
