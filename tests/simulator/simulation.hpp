// The state of the simulated device, which all the devices that a process opens share.
#pragma once

#include <deque>
#include <functional>
#include <mutex>

#include "backends/cuda/module/calls.hpp"
#include "tests/simulator/control.hpp"
#include "tests/simulator/machine.hpp"
#include "tests/simulator/memory.hpp"

namespace sprat::cuda::module {

struct Device {
  int sm;
  // As in CUDA, work that fails breaks the device for good.
  std::string fault;
};

struct Kernel {
  std::string name;
  const simulator::Entry* entry;  // Null if the simulation only plans.
  uint64_t launches = 0;
};

}  // namespace sprat::cuda::module

namespace sprat::simulator {

using cuda::module::Device;
using cuda::module::Status;

using Work = std::function<void()>;

// What a CUDA stream has been given. None of it is done until something needs it to be.
class Backlog {
 public:
  void add(Work work) { pending_.push_back(std::move(work)); }
  // Later work also follows all that `other` has now.
  void follow(Backlog& other);
  bool is_done() const { return pending_.empty(); }

 private:
  friend class Simulation;

  void run_first(size_t count);
  size_t total() const { return started_ + pending_.size(); }

  std::deque<Work> pending_;
  size_t started_ = 0;
};

inline constexpr int h100_sm = 90;

using Lock = std::unique_lock<std::mutex>;

// Except for those of Control, `lock` and `enter`, its members need the lock.
class Simulation final : public Control {
 public:
  // With SPRAT_SIMULATION=plan, calls are checked but compute nothing.
  const bool computes;
  Memory memory;
  Counts tally;
  int sm = h100_sm;

  Simulation();

  Lock lock() { return Lock(mutex_); }
  // Counts a call, and throws if it is to fail or if the device is broken.
  Lock enter(std::string_view entry, const Device* device);

  // Keeps the object alive until it is destroyed. `entry` must be a literal.
  template <class T>
  T* adopt(std::string_view entry, const Device* owner, const std::shared_ptr<T>& object) {
    objects_[object.get()] = {entry, owner, object};
    return object.get();
  }
  void destroy(const void* object);
  template <class T>
  std::weak_ptr<T> watch(T& object) const {
    const auto found = objects_.find(&object);
    if (found == objects_.end()) cuda::module::fail(Status::fault, "an object is used after it was destroyed");
    return std::static_pointer_cast<T>(found->second.object);
  }

  Backlog& backlog(const void* stream) { return backlogs_[stream]; }
  void run(Backlog& backlog);
  void run_all();

  void reset() override;
  void fail(std::string_view entry, Status status, int64_t nth) override;
  void limit_memory(size_t bytes) override;
  void set_sm(int chosen) override;
  void finish(void* callers_stream) override;
  int64_t calls(std::string_view entry) override;
  Counts counts() override;
  int64_t live(std::string_view entry) override;

 private:
  struct Record {
    int64_t calls = 0;
    Status failure = Status::ok;
    int64_t failing_call = every_call;
  };
  struct Object {
    std::string_view entry;
    const Device* owner;
    std::shared_ptr<void> object;
  };

  std::mutex mutex_;
  std::map<std::string, Record> records_;
  std::map<const void*, Object> objects_;
  std::map<const void*, Backlog> backlogs_;
};

Simulation& simulation();

// If this thread is capturing, spoils the capture and says so. CUDA forbids there whatever might wait.
bool spoils_capture();

}  // namespace sprat::simulator
