// A compiled model: what the public API wraps.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/options.hpp"
#include "serialization/onnx.hpp"

namespace sprat {

// One step of a profiled run.
struct StepTime {
  std::string operation;             // "Conv+Add+Clamp"
  std::string kernel;                // "winograd"
  std::string output;                // "float32[1, 64, 56, 56]"
  std::vector<std::string> origins;  // The file's nodes.
  Place place = Place::cpu;
  double start_seconds = 0;  // From the start of the run.
  double seconds = 0;
  double flops = 0;  // As plain arithmetic would take; 0 for a step that only moves data.
};

struct MemoryUse {
  size_t weight_bytes = 0;
  size_t arena_bytes = 0;  // Of the largest run so far.
  size_t live_bytes = 0;   // The most that was alive at once in that run: no arena can be smaller.
};

struct RunOptions {
  // Empty, or one for each output: the caller's own memory for it, on either side, as a vector of bytes that is large
  // enough. A null tensor leaves that output to the model, which gives it in the CPU's memory.
  Tensors destinations;
  // The cudaStream_t that the run is put on if any input or destination lies on the GPU. If all outputs do, the run may
  // still be under way when the call returns.
  void* stream = nullptr;
  std::vector<StepTime>* profile = nullptr;
};

// Any number of threads may run one model at once.
class Model {
 public:
  Model(ImportedModel imported, const Options& options);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model();

  const Summary& summary() const;
  int threads() const;
  std::string_view instruction_set() const;
  // "cpu", or the GPU's name and the versions of its libraries.
  std::string device() const;
  MemoryUse memory_use() const;

  // Inputs and outputs are in the summary's order; an input that is not fed is a null tensor. Inputs are checked
  // against their declarations. Outputs without a destination own their elements, and may outlive the model.
  void run(Tensors inputs, std::span<Tensor> outputs, const RunOptions& options = {}) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sprat
