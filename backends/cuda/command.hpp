// What a task is on a GPU: one launch or library call as plain data, with all the memory that it touches.
#pragma once

#include "backends/binder.hpp"
#include "backends/cuda/device/arguments.hpp"
#include "backends/cuda/gpu.hpp"

namespace sprat::cuda {

using module::Grid;

struct Command {
  // A pointer among the arguments, which gets its address once memory is planned.
  struct Operand {
    View view;
    bool written;
    size_t position;
  };

  std::vector<std::byte> arguments;
  std::vector<Operand> operands;

  // A library call has a plan. A launch has the rest.
  std::shared_ptr<const Plan> plan;
  std::string definition;
  Grid grid;
  // What it means if the kernel reports a fault, and where among the arguments its FaultReport is.
  std::string fault;
  size_t fault_position = 0;
};

// For its task: the 16-bit type of any operand, or else empty.
std::string precision_of(const Command& command);

// A kernel of ours, specialized. It is compiled when a run first needs it, so it should depend on types and attributes,
// and on sizes only through a few variants.
struct KernelCall {
  std::string_view header;     // In backends/cuda/device: "pool.cuh"
  std::string_view arguments;  // The struct that it takes: "PoolArguments"
  std::string function;        // "pool<f16, 8>"
  std::string declarations;    // Generated code that the function's template arguments name.
  // The compiler spends registers to start all of a thread's loads at once, though fewer threads then fit.
  bool loads_first = false;
};

// The source of the kernel `run`, with its includes not yet expanded.
std::string definition_of(const KernelCall& call, const Grid& grid);

// Builds a command. Fill in `arguments`, and name each pointer in it through `reads` or `writes`.
template <class Arguments>
class Launch {
 public:
  Arguments arguments{};

  // `field` will point at the view's first element.
  void reads(const void*& field, const View& view) { add(static_cast<const void*>(&field), view, false); }
  // The kernel may also read it.
  void writes(void*& field, const View& view) { add(static_cast<const void*>(&field), view, true); }
  void may_report(FaultReport& field, std::string message) {
    command_.fault = std::move(message);
    command_.fault_position = position_of(&field);
  }

  Task task(std::string name, double flops, const KernelCall& call, const Grid& grid) {
    command_.definition = definition_of(call, grid);
    command_.grid = grid;
    return finish(std::move(name), flops);
  }
  Task task(std::string name, double flops, std::shared_ptr<const Plan> plan) {
    command_.plan = std::move(plan);
    return finish(std::move(name), flops);
  }

 private:
  size_t position_of(const void* field) const {
    return static_cast<const std::byte*>(field) - reinterpret_cast<const std::byte*>(&arguments);
  }
  void add(const void* field, const View& view, bool written);
  Task finish(std::string name, double flops) {
    const auto bytes = std::as_bytes(std::span(&arguments, 1));
    command_.arguments.assign(bytes.begin(), bytes.end());
    std::string precision = precision_of(command_);
    return {
        .kernel = std::move(name), .flops = flops, .command = std::move(command_), .precision = std::move(precision)};
  }

  Command command_;
};

// The offsets of a view's lowest element and of the place after its highest, from the start of its buffer.
Interval span_of(const Strided& view);
// Throws if a view is too large for kernels, which count in ints.
void require_countable(const Strided& view);

template <class Arguments>
void Launch<Arguments>::add(const void* field, const View& view, bool written) {
  require_countable(view);
  command_.operands.push_back({view, written, position_of(field)});
}

// As device code spells it: "f16".
std::string_view type_name(Element element);
// Exactly this float, as device code.
std::string literal(float value);

Divisor divisor(int64_t value);
// One thread for each of `count` items, in blocks of one dimension.
Grid grid_for(int64_t count, uint32_t threads = 128);

// The most elements, a power of two up to 8, that can be loaded at once from anywhere along `axis` that is a multiple
// of them. 1 unless the axis is contiguous. Buffers are aligned to 256 bytes.
int widest_vector(const Strided& view, int axis);

}  // namespace sprat::cuda
