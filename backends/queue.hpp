// Running bound tasks on a device, for one caller at a time.
#pragma once

#include <deque>

#include "backends/binder.hpp"
#include "ops/core/op.hpp"

namespace sprat {

// The tasks of a block at concrete sizes, and the buffers to which a queue must give addresses.
struct Schedule {
  struct Port {
    Buffer* buffer;
    Element element;
    Extents extents;

    size_t bytes() const { return count_of(extents) * size_of(element); }
  };
  struct Placed {
    Buffer* buffer;
    size_t offset;
    size_t bytes;
    Interval steps;  // Those during which it is alive, counted from 0.
  };
  struct Constant {
    Buffer* buffer;
    Tensor contents;
  };

  std::vector<Task> tasks;
  std::vector<int> steps;  // By task.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Placed> arena;
  std::vector<Constant> constants;  // Computed while binding, so in the CPU's memory.
  size_t arena_bytes = 0;
  std::deque<Buffer> buffers;
};

// An error in one task of a schedule.
struct TaskError : Error {
  TaskError(const Error& error, size_t task, bool refused = false) : Error(error), task(task), refused(refused) {}

  size_t task;
  bool refused;  // The device is sound, and another way to do the step may work.
};

class Executable {
 public:
  virtual ~Executable() = default;
  // On a GPU's queue, tensors may lie on either side. `seconds`, unless empty, gets the time of each task.
  virtual void run(Tensors inputs, Tensors outputs, std::span<double> seconds) = 0;
};

// What is put on a queue happens in order. A call that writes to the CPU's memory has done so when it returns, and one
// that reads it needs it no longer.
class Queue {
 public:
  virtual ~Queue() = default;

  // The schedule and the queue must outlive the result.
  virtual std::unique_ptr<Executable> prepare(const Schedule& schedule) = 0;
  // How many schedules of one block are worth keeping prepared.
  virtual size_t schedules_kept() const { return 1; }

  // A run lies between these two. It goes on this stream of the caller's or, with none, on the queue's own.
  virtual void begin(std::optional<void*> /*stream*/) {}
  virtual void end() noexcept {}

  // In the device's memory.
  virtual std::shared_ptr<std::byte> allocate(size_t bytes) = 0;
  // Copies the bytes of `from` to the start of `to`.
  virtual void copy(const Tensor& from, const Tensor& to) = 0;
  // Throws unless the device can reach all of a tensor that is said to lie in its memory.
  virtual void check_reach(const Tensor& /*tensor*/) {}

  virtual size_t arena_bytes() const = 0;
  // Frees what it keeps in the CPU's memory, unless that is in use.
  virtual void trim() {}
};

}  // namespace sprat
