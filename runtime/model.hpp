// A compiled model: what the public API wraps.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/options.hpp"
#include "backends/stop.hpp"
#include "graph/journal.hpp"
#include "ops/core/budget.hpp"
#include "runtime/room.hpp"
#include "serialization/model.hpp"

namespace sprat {

struct Plan;
struct Source;

// One step of a profiled run.
struct StepTime {
  std::string operation;             // "Conv+Add+Clamp"
  std::string kernel;                // "winograd"
  std::string output;                // "float32[1, 64, 56, 56]"
  std::vector<std::string> origins;  // The file's nodes.
  Place place = Place::cpu;
  double start_seconds = 0;  // From the start of the run.
  double seconds = 0;
  double flops = 0;       // As plain arithmetic would take; 0 for a step that only moves data.
  std::string precision;  // "f32", "int8", "f32, 4-bit weights"
};

struct MemoryUse {
  size_t weight_bytes = 0;
  size_t arena_bytes = 0;  // Of the largest run so far.
  size_t live_bytes = 0;   // The most that was alive at once in that run: no arena can be smaller.
  size_t held_bytes = 0;   // What counts against the memory limit now; 0 if there is none.
};

class Explanation;

struct RunOptions {
  // Empty, or one for each output: the caller's own memory for it, on either side, as a vector of bytes that is large
  // enough. A null tensor leaves that output to the model, which gives it in the CPU's memory.
  Tensors destinations;
  // The cudaStream_t that the run is put on if any input or destination lies on the GPU. If all outputs do, the run may
  // still be under way when the call returns.
  void* stream = nullptr;
  std::vector<StepTime>* profile = nullptr;
  // Empty, or for each stage of the plan. The elements of an input or output in a room lie as its layout says.
  std::span<const Rooms> rooms;
  Explanation* explanation = nullptr;  // Gets each stage of a profiled run.
  Stop stop;                           // If it comes due, the run throws Stopped.
};

// Any number of threads may run one model at once. Copies share it.
class Model {
 public:
  Model(ImportedModel imported, const Options& options);
  Model(Source source, const Options& options);

  const Summary& summary() const;
  const Plan& plan() const;
  int threads() const;
  std::string_view instruction_set() const;
  // "cpu", or the GPU's name and the versions of its libraries.
  std::string device() const;
  MemoryUse memory_use() const;
  // Of all the graphs that have been compiled so far.
  Journal journal() const;

  // Inputs and outputs are in the summary's order; an input that is not fed is a null tensor. Inputs are checked
  // against their declarations. Outputs without a destination own their elements, and may outlive the model.
  void run(Tensors inputs, std::span<Tensor> outputs, const RunOptions& options = {}) const;
  // Runs in as many contexts as there will be callers at once, which then keep these sizes bound.
  void warm(Tensors inputs, int callers, const Stop& stop = {}) const;
  // Frees the contexts that no run is using.
  void trim() const;
  // Until it ends, what this thread allocates counts against the memory limit.
  Budget::Scope count_memory() const;

  // Writes a compiled file, with all that has been packed and tuned so far. The options must have said `saveable`.
  void save(const std::filesystem::path& file) const;

 private:
  struct Shared;  // Among its copies.
  std::shared_ptr<Shared> shared_;
};

}  // namespace sprat
