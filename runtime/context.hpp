// What one caller needs to run a plan: its current bindings, and memory. Only one thread uses it at a time.
#pragma once

#include <chrono>

#include "runtime/binding.hpp"
#include "runtime/plan.hpp"

namespace sprat {

class Context {
 public:
  Context(const Plan& plan, Compiler& compiler, Executor& executor);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  // While the inputs' sizes stay the same and the caller lets go of earlier outputs, this allocates nothing.
  void run(Tensors inputs, std::span<Tensor> outputs, std::vector<StepTime>* profile);

  size_t arena_bytes() const { return arena_.bytes; }
  size_t live_bytes() const { return live_bytes_; }

 private:
  // It only grows, and loses its contents then.
  struct Memory {
    std::shared_ptr<std::byte> data;
    size_t bytes = 0;

    std::byte* reserve(size_t least);
  };
  struct Frame;
  struct StageState;

  void run_frame(Frame& frame, Tensors inputs, std::span<Tensor> outputs);
  void run_nested(const Nested& nested, StageState& state);
  void run_block(const Block& block, StageState& state);
  void run_task(const Binding::BoundTask& bound, const Workspace& workspace);

  Compiler& compiler_;
  Executor& executor_;
  std::unique_ptr<Frame> root_;
  // One block runs at a time, so all share these.
  Memory arena_;
  Memory scratch_;
  size_t live_bytes_ = 0;

  std::vector<StepTime>* profile_ = nullptr;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace sprat
