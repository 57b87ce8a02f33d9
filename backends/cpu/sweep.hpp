// Tasks that fill their output a few rows at a time, alone or in chains.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "backends/binder.hpp"

namespace sprat::cpu {

// Where row 0 of a sweep's source and of its target would lie. Null stands for their own buffers.
struct Ends {
  const float* source = nullptr;
  float* target = nullptr;
};

// One thread can compute any stretch of its rows, from a stretch of the rows of one input.
class Sweep : public Link {
 public:
  virtual Interval reads(Interval rows) const { return rows; }
  virtual void run(Interval rows, Ends ends, std::byte* scratch) const = 0;

  int64_t grain = 1;       // Stretches begin and end at multiples of this.
  int64_t least_rows = 1;  // Fewer at a time are slow, as each call reads all of the weights.
  double cycles = 0;
};

// The matrix that `view` is in this order, with no buffer unless it is dense. Narrow elements count as the floats that
// a row of them fills.
Link::Matrix matrix_of(const View& view, const Extents& order, int64_t columns);
// [rows, the innermost axis], of a view that fits this order by rows.
View as_rows(const View& view, const Extents& order);

// Shares the rows among threads.
Task sweep_task(Task description, std::shared_ptr<const Sweep> sweep);

// One task that takes each band of rows through all of these, if that pays. What passes between them then lives in a
// window of the thread's scratch memory, so it stays in that core's L2, and no other core ever touches it.
std::optional<Task> chain_task(std::span<const Task* const> tasks, int64_t l2_bytes, int threads);

}  // namespace sprat::cpu
