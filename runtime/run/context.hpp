// What one caller needs to run a plan: its current bindings, and memory. Only one thread uses it at a time.
#pragma once

#include "runtime/compile/plan.hpp"
#include "runtime/run/output_memory.hpp"
#include "runtime/run/profile.hpp"
#include "runtime/sharing.hpp"

namespace sprat {

class Context {
 public:
  Context(const Plan& plan, Compiler& compiler);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  // While the inputs' sizes stay the same and the caller lets go of earlier outputs, this allocates nothing.
  void run(Tensors inputs, std::span<Tensor> outputs, const RunOptions& options);

  // Frees the memory that is only kept for later. An allocation in the midst of its own run may call it.
  void trim();

  size_t arena_bytes() const { return cpu_->arena_bytes() + (gpu_ ? gpu_->arena_bytes() : 0); }
  size_t live_bytes() const { return live_bytes_; }

 private:
  struct Frame;
  struct StageState;

  void run_frame(Frame& frame, Tensors inputs, std::span<Tensor> outputs);
  void run_eager(const Eager& eager, StageState& state);
  void run_nested(const Nested& nested, StageState& state);
  void run_loop(const Nested& nested, StageState& state);
  void run_body(const Nested& nested, StageState& state, Tensors inputs, std::span<Tensor> outputs);
  void run_block(const Frame& frame, size_t index, StageState& state);
  void place_outputs(const Plan::Stage& stage, bool is_root, const Binding& binding, StageState& state);

  Queue& queue(Place place) const { return place == Place::gpu ? *gpu_ : *cpu_; }
  // Whether any of them lies on the GPU. Throws if one is out of reach.
  bool check_places(Tensors tensors, std::string_view what) const;
  // The caller's memory for this output, if a block on this side can write there directly.
  Tensor destination(int output, const Schedule::Port& port, Place place) const;
  void bring_to_cpu(Tensor& tensor);
  void deliver(size_t index, Tensor& output);
  void check_stop() const;

  Compiler& compiler_;
  std::unique_ptr<Queue> cpu_;
  std::unique_ptr<Queue> gpu_;
  std::unique_ptr<Frame> root_;
  std::array<OutputMemory<32>, 2> passing_memory_;  // By place: for large values that only pass between stages.
  Separator separator_;
  size_t live_bytes_ = 0;

  // Of the current run.
  const Stop* stop_ = nullptr;
  Tensors inputs_;
  Tensors destinations_;
  std::span<const Rooms> rooms_;
  std::optional<Profile> profile_;
};

}  // namespace sprat
