// The table of C functions through which libsprat reaches a GPU. A module that is loaded on demand exports it, so only
// that module needs CUDA's libraries. Everything that crosses is plain data, and no exception does.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

#include "ops/core/element.hpp"

namespace sprat::cuda::module {

enum class Status : int32_t {
  ok,
  refused,    // This call cannot be done, but the device is sound.
  no_memory,  // So is the device here.
  fault,      // The device is missing or broken.
};

struct Device;
struct Stream;  // With the libraries' handles. One thread uses it at a time.
struct Kernel;
struct Plan;  // A library call that is ready to run. Any number of threads may execute it.
struct Graph;

struct Properties {
  char name[256];
  int32_t sm;  // 90 for compute capability 9.0.
  int32_t multiprocessors;
  int64_t shared_bytes;  // The most that a block can ask for.
  int64_t memory_bytes;
  char libraries[256];  // The versions of the driver and of each library that was loaded, for people.
};

// The memory that a call may touch. The real device ignores it; a simulated one holds the call to it.
struct Range {
  void* start;
  size_t bytes;
  bool written;
};

struct Call {
  // A kernel's one argument, or else a library call's `Pointers`.
  const void* arguments;
  size_t argument_bytes;
  const Range* ranges;
  size_t range_count;
};

struct Grid {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;
  uint32_t threads = 0;  // Of a block, which has one dimension.
  uint32_t shared_bytes = 0;
};

// An operand of a library call. Its element is undefined if there is none. Strides count elements.
struct Array {
  Element element{};
  int64_t sizes[4]{};
  int64_t strides[4]{};
  int64_t alignment = 0;  // Of its address, in bytes: a power of two, at most 256.

  auto operator<=>(const Array&) const = default;
};

enum class Activation : int32_t { none, relu, clamp, silu, gelu };

// Sums are in f32, and operands of f32 are never rounded to TF32.
struct Operation {
  enum class Kind : int32_t {
    // cuDNN: y = activation(x * w + addend + bias). All are [batch or filters, channels, height, width].
    convolution,
    // cuBLASLt: y = activation(x wᵀ + addend + bias). All are [1, batch, rows, columns], and the bias is one row. `x`,
    // `y` and the addend have contiguous rows; `w` has contiguous rows or columns.
    product,
    // cuDNN: y = softmax(scale x wᵀ + addend) v. All are [batch, heads, positions, depth].
    attention,
    // cuDNN: y is the gradient of a convolution's input, and x that of its output. Neither this nor the next has an
    // epilogue.
    input_gradient,
    // cuDNN: y is the gradient of a convolution's filters, x its input, and w the gradient of its output.
    weight_gradient,
  };

  Kind kind = Kind::convolution;
  Array x, w, v, addend, bias, y;
  int64_t groups = 1;
  int64_t pads_before[2]{};
  int64_t pads_after[2]{};
  int64_t strides[2]{1, 1};
  int64_t dilations[2]{1, 1};
  Activation activation = Activation::none;
  float low = 0;  // Of a clamp.
  float high = 0;
  float scale = 1;

  // Which of the engines that qualify, in the library's order of preference. Refused if there are fewer.
  int32_t engine = 0;
  uint64_t workspace_limit = 0;
  // Lets engines qualify that take a second to compile. Those of attention always do.
  bool may_compile = false;

  auto operator<=>(const Operation&) const = default;
};

// The addresses of an operation's arrays. `y` is none of the others. The workspace is aligned to 256 bytes.
struct Pointers {
  const void *x, *w, *v, *addend, *bias;
  void *y, *workspace;
};

struct PlanFacts {
  uint64_t workspace_bytes;
  char engine[128];  // Its number and settings, for people.
};

struct Table {
  static constexpr uint32_t this_version = 1;
  uint32_t version;

  // Why this thread's last call failed.
  const char* (*last_message)();

  Status (*open)(int32_t ordinal, Device** device, Properties* properties);
  // Only once all that was made from it is destroyed.
  void (*close)(Device* device);

  // Aligned to 256 bytes. Pinned memory is the CPU's, and kernels can reach it at the same address.
  Status (*allocate)(Device* device, size_t bytes, bool pinned, void** memory);
  // Waits for all work that may use it.
  void (*release)(Device* device, void* memory, bool pinned);
  // Whether the address is in this device's memory.
  Status (*owns)(Device* device, const void* address, bool* owned);

  // `source` includes nothing, and defines a kernel named `run`. Any number of threads may compile at once.
  Status (*compile)(Device* device, const char* source, Kernel** kernel);
  void (*destroy_kernel)(Kernel* kernel);
  Status (*plan)(Device* device, const Operation* operation, Plan** plan, PlanFacts* facts);
  void (*destroy_plan)(Plan* plan);

  Status (*create_stream)(Device* device, Stream** stream);
  void (*destroy_stream)(Stream* stream);
  // Later work goes to the caller's cudaStream_t, or to the stream's own. It follows all earlier work, even though the
  // caller may have destroyed the last one by now, as long as `detach` came between.
  Status (*attach)(Stream* stream, bool is_callers, void* callers);
  Status (*detach)(Stream* stream);
  // Blocks until all work so far is done.
  Status (*wait)(Stream* stream);

  // These four only enqueue. A copy's ends may be device or pinned memory.
  Status (*copy)(Stream* stream, void* to, const void* from, size_t bytes);
  // If `early`, the kernel may start before the one ahead of it ends: see `await_earlier_kernels`.
  Status (*launch)(Stream* stream, Kernel* kernel, const Grid* grid, bool early, const Call* call);
  Status (*execute)(Stream* stream, Plan* plan, const Call* call);
  // Notes the time under this number. A graph notes it in each replay.
  Status (*stamp)(Stream* stream, uint32_t number);
  // After `wait`.
  Status (*seconds_between)(Stream* stream, uint32_t first, uint32_t second, double* seconds);

  // Launches, executions and stamps between these two are recorded and not run. Capture uses the stream's own, whatever
  // is attached. `end_capture` must follow a `begin_capture` that succeeded, whatever failed in between.
  Status (*begin_capture)(Stream* stream);
  Status (*end_capture)(Stream* stream, Graph** graph);
  // In a capture: the next launch or execution follows only these earlier ones, numbered from 0, and not simply the
  // last.
  Status (*follow)(Stream* stream, const uint32_t* calls, size_t count);
  Status (*replay)(Stream* stream, Graph* graph);
  // Replays that are under way finish.
  void (*destroy_graph)(Graph* graph);
};

}  // namespace sprat::cuda::module

// The one symbol that a module exports.
extern "C" __attribute__((visibility("default"))) const sprat::cuda::module::Table* sprat_cuda_table();
