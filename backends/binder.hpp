// Binding: a step, told the concrete sizes of a run, chooses its layouts and algorithm and adds the tasks to run.
#pragma once

#include <any>
#include <functional>
#include <memory>
#include <string>

#include "backends/executor.hpp"
#include "backends/layout.hpp"
#include "ops/core/fact.hpp"

namespace sprat {

// Memory whose address is settled after binding, and may change between runs.
struct Buffer {
  std::byte* data = nullptr;
  int planned = -1;  // Its number in the memory plan, if it has one.
};

struct View : Strided {
  Element element = Element::f32;
  Buffer* buffer = nullptr;

  // The same memory, seen through another layout.
  View as(Strided layout) const { return {std::move(layout), element, buffer}; }
  View spread_to(const Extents& target) const { return as(broadcast_to(target)); }
  // Its own matrices, with the leading axes of `target`.
  View batched_as(Extents target) const {
    std::copy(extents.end() - 2, extents.end(), target.end() - 2);
    return spread_to(target);
  }

  // Only a running task may ask.
  std::byte* bytes() const { return buffer->data + offset * static_cast<int64_t>(size_of(element)); }
  template <class T = float>
  T* data() const {
    return reinterpret_cast<T*>(buffer->data) + offset;
  }

  bool operator==(const View& other) const { return buffer == other.buffer && Strided::operator==(other); }
};

// Says that a task makes one matrix of floats from another, row by row, so that its backend can chain it to others.
struct Link {
  struct Matrix {
    const Buffer* buffer = nullptr;  // Null unless the matrix is dense, and starts where its buffer does.
    int64_t rows = 0;
    int64_t columns = 0;

    bool operator==(const Matrix&) const = default;
  };

  static constexpr size_t longest_chain = 8;

  virtual ~Link() = default;

  Matrix source;
  Matrix target;
};

// Owns no threads and no memory, and allocates nothing when it runs.
struct Task {
  std::string kernel;
  double flops = 0;
  size_t scratch_bytes = 0;  // For each thread.
  std::function<void(const Workspace&)> run;
  std::shared_ptr<const Link> link;
  std::any command;  // On a GPU, what its backend does in place of `run`.
  // What it computes in: "int8", "bf16", "f32, 4-bit weights". Empty stands for the type of its step's output.
  std::string precision;
};

// As a task's precision: "f32", "bf16", "int8", "bool".
std::string precision_name(Element element);

// What a step sees while it binds. A step whose output is empty is not bound at all.
class Binder {
 public:
  virtual ~Binder() = default;

  // Concrete. The inputs that the operator's shape rule reads are constants.
  virtual Facts facts() const = 0;
  virtual const Extents& output_extents() const = 0;
  virtual int threads() const = 0;
  // Whether the output leaves its block, and so will be copied unless it is dense in the order of its axes.
  virtual bool is_exported() const = 0;

  // As it lies, which on a GPU may be in a narrower or wider float than its fact's.
  virtual View input(int index) const = 0;
  // As it lies if that fits and is in the type that the backend stores such values in. Or else a copy, which later
  // steps may read too.
  virtual View input(int index, const Extents& order, Fit fit) = 0;
  // Under a loose fit, this may be the output's place inside a Concat that follows.
  virtual View output(const Extents& order, Fit fit) = 0;
  // Makes the output a view of an input or a temporary.
  virtual void alias(const View& view) = 0;
  // Dense, and alive for this step only.
  virtual View temporary(Element element, const Extents& extents, const Extents& order) = 0;
  // A table that the step has made, where its tasks can read it.
  virtual View constant(const Tensor& contents) = 0;
  // Promises that each element of this input is read before the matching element of the output is written.
  virtual void may_overwrite(const View& input) = 0;

  // Offers ways to do one job, the best guess first. `attempt` adds the tasks of a way, or returns false and adds none.
  // The runtime takes the first that works, or under tuning the fastest. The last must work. At most once a step.
  virtual void choose(int ways, absl::FunctionRef<bool(int way)> attempt) = 0;

  virtual void add(Task task) = 0;
  // On a GPU, it also converts between floats.
  virtual void copy(const View& from, const View& to) = 0;

  View floats(const Extents& extents) { return temporary(Element::f32, extents, all_axes(extents.rank())); }

  View copied(const View& from, const Extents& order) {
    View to = temporary(from.element, from.extents, order);
    copy(from, to);
    return to;
  }
};

// The order of the largest input, so that an elementwise step reads most of its data as it lies.
Extents elementwise_order(const Binder& binder);

}  // namespace sprat
