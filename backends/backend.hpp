// What a device gives the runtime: a step for each node, and queues that run them.
#pragma once

#include <optional>
#include <variant>

#include "backends/binder.hpp"
#include "backends/queue.hpp"
#include "ops/pointwise/fused.hpp"

namespace sprat {

struct KernelRefusal {
  std::string_view kernel;
  std::string_view reason;
};

// A node as a kernel sees it at load, when sizes may still be symbolic.
struct Problem {
  Op op;  // Of a Fused node with a head, the head.
  Facts inputs;
  Fact output;
  // Applies to the result of `op`. Its other operands are the last inputs.
  std::optional<Program> epilogue;
  // The result must round as a plain sum of products does.
  bool plain_arithmetic = false;
  // The first input comes from a ReLU, so much of it will be zero.
  bool sparse_input = false;
  // Gets the reasons of the kernels that decline, unless it is null.
  std::vector<KernelRefusal>* refusals = nullptr;

  template <class T>
  const T* as() const {
    return op.as<T>();
  }
  // Null unless it computes in f32.
  template <class T>
  const T* as_f32() const {
    return inputs.front().element == Element::f32 ? op.as<T>() : nullptr;
  }
  // All that it does as one program, if it is only arithmetic on f32.
  std::optional<Program> as_program() const;
};

// Immutable, and shared by all threads that run the model.
struct Step {
  std::function<void(Binder&)> bind;
  // The constant inputs of which the step keeps its own copy. The runtime lets go of them.
  InputSet packed;
  // The kernel that offered it, by the name that disables it. Empty for a reference or a movement.
  std::string_view kernel;
  std::vector<KernelRefusal> refusals;  // Of the kernels that were asked before.
};

// With no reason, the problem is of another operator altogether.
struct Decline {
  std::string_view reason;
};
using Offer = std::variant<Decline, Step>;

// The step, if there is one. A reason for declining goes to the log.
std::optional<Step> accept(std::string_view kernel, Offer offer, const Problem& problem);

class Backend {
 public:
  virtual ~Backend() = default;

  virtual Place place() const = 0;
  // The type in which values of this type lie between steps.
  virtual Element stored(Element element) const { return element; }
  // Of each buffer in an arena, in bytes.
  virtual size_t alignment() const { return 64; }
  // Among which steps share their work.
  virtual int threads() const { return 1; }

  // Empty if it declines. The CPU declines only epilogues, which the runtime then runs as steps of their own.
  virtual std::optional<Step> compile(const Problem& problem) = 0;
  // A constant in the backend's memory, for steps to read as it is. It lasts as long as the backend.
  virtual Tensor keep(const Tensor& constant) = 0;
  // Ends a series of `compile` calls, during which constants were alive and could be told apart by address.
  virtual void finish_compiling() noexcept = 0;

  virtual Task copy(const View& from, const View& to) const = 0;
  // One task in place of these, each of which reads the last one's target, if that pays. It uses no buffer between
  // them.
  virtual std::optional<Task> chain(std::span<const Task* const> /*tasks*/) const { return std::nullopt; }

  // For one caller. It must not outlive the backend.
  virtual std::unique_ptr<Queue> make_queue() = 0;
  virtual size_t weight_bytes() const = 0;
};

// The step of an operator that only reshapes or moves elements, on any device: a view if possible, or else copies.
Step movement_step(const Op& op);

}  // namespace sprat
