#include "backends/cpu/queue.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <chrono>

#include "backends/cpu/poison.hpp"
#include "backends/stop.hpp"

namespace sprat::cpu {
namespace {

// It only grows, and loses its contents then.
struct Memory {
  std::shared_ptr<std::byte> data;
  size_t bytes = 0;

  std::byte* reserve(size_t least) {
    if (least > bytes || !data) {
      *this = {};  // So that the old and the new never exist together.
      // Small pages scatter over L2's sets, so memory that should just fit there would not.
      constexpr size_t worth_a_huge_page = 128 << 10;
      *this = {allocate(least < worth_a_huge_page ? least : std::max(least, huge_page)), least};
    }
    return data.get();
  }
};

// One schedule runs at a time, so all share these.
struct Shared {
  Executor& executor;
  Memory arena;
  Memory scratch;
  bool is_in_use = false;
};

// Leaves out the parts that are left once the stop is due. It then throws, so that nothing reads what they left undone.
class StoppingExecutor final : public Executor {
 public:
  StoppingExecutor(Executor& executor, const Stop& stop) : executor_(executor), stop_(stop) {}

  int threads() const override { return executor_.threads(); }

  void parallel_for(int64_t parts, Body body) override {
    if (is_in_parts_) return executor_.parallel_for(parts, body);  // The outer loop looks at the stop.
    is_in_parts_ = true;
    executor_.parallel_for(parts, [&](int64_t part, int thread) {
      const Stop::Scope scope(&stop_);
      if (!stop_.is_due()) body(part, thread);
    });
    is_in_parts_ = false;
    stop_.check();
  }

 private:
  Executor& executor_;
  const Stop& stop_;
  bool is_in_parts_ = false;
};

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(Shared& shared, const Schedule& schedule) : shared_(shared), schedule_(schedule) {
    for (const Task& task : schedule.tasks) scratch_bytes_ = std::max(scratch_bytes_, task.scratch_bytes);
    for (const auto& [buffer, contents] : schedule.constants) buffer->data = contents.bytes();
  }

  void run(Tensors inputs, Tensors outputs, std::span<double> seconds) override {
    // A thread's scratch stays where it is from block to block, and so stays in that thread's cache.
    const auto threads = static_cast<size_t>(shared_.executor.threads());
    std::byte* scratch = shared_.scratch.reserve(round_up(static_cast<int64_t>(scratch_bytes_), 64) * threads);
    shared_.is_in_use = true;
    const absl::Cleanup done = [&] { shared_.is_in_use = false; };
    if (std::byte* arena = shared_.arena.reserve(schedule_.arena_bytes); arena != std::exchange(arena_, arena)) {
      for (const Schedule::Placed& placed : schedule_.arena) placed.buffer->data = arena + placed.offset;
    }
    for (size_t i = 0; i < inputs.size(); ++i) schedule_.inputs[i].buffer->data = inputs[i].bytes();
    for (size_t i = 0; i < outputs.size(); ++i) schedule_.outputs[i].buffer->data = outputs[i].bytes();
    const size_t pitch = shared_.scratch.bytes / threads;
    if (PoisonedArena::is_wanted && !poisoned_) poisoned_.emplace(schedule_, scratch_bytes_, threads);
    const Stop* stop = Stop::current();
    if (stop == nullptr) return run_tasks({shared_.executor, scratch, pitch}, seconds, nullptr);
    StoppingExecutor executor(shared_.executor, *stop);
    run_tasks({executor, scratch, pitch}, seconds, stop);
  }

 private:
  void run_tasks(const Workspace& workspace, std::span<double> seconds, const Stop* stop) {
    using Clock = std::chrono::steady_clock;
    for (size_t i = 0; i < schedule_.tasks.size(); ++i) {
      try {
        const auto begin = seconds.empty() ? Clock::time_point() : Clock::now();
        schedule_.tasks[i].run(poisoned_ ? poisoned_->workspace_for(i, workspace.executor) : workspace);
        if (!seconds.empty()) seconds[i] = std::chrono::duration<double>(Clock::now() - begin).count();
      } catch (const Error& error) {
        throw TaskError(error, i);
      }
      if (stop != nullptr) stop->check();
    }
  }

  Shared& shared_;
  const Schedule& schedule_;
  size_t scratch_bytes_ = 0;
  const std::byte* arena_ = nullptr;  // Where the schedule's buffers point.
  std::optional<PoisonedArena> poisoned_;
};

class CpuQueue final : public Queue {
 public:
  explicit CpuQueue(Executor& executor) : shared_{executor} {}

  std::unique_ptr<Executable> prepare(const Schedule& schedule) override {
    return std::make_unique<CpuExecutable>(shared_, schedule);
  }
  std::shared_ptr<std::byte> allocate(size_t bytes) override { return sprat::allocate(bytes); }
  void copy(const Tensor& from, const Tensor& to) override { std::copy_n(from.bytes(), from.byte_size(), to.bytes()); }
  size_t arena_bytes() const override { return shared_.arena.bytes; }
  void trim() override {
    if (!shared_.is_in_use) shared_.arena = shared_.scratch = {};
  }

 private:
  Shared shared_;
};

}  // namespace

std::unique_ptr<Queue> make_queue(Executor& executor) { return std::make_unique<CpuQueue>(executor); }

}  // namespace sprat::cpu
