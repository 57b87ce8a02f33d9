// A compiled model: what the public API wraps.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "serialization/onnx.hpp"

namespace sprat {

struct Options {
  int threads = 0;  // 0 takes every core that the process may use.
  bool optimize = true;
  // Forbids the algorithms, such as Winograd's, that round otherwise than a plain sum of products.
  bool plain_arithmetic = false;
};

// One step of a profiled run.
struct StepTime {
  std::string operation;             // "Conv+Add+Clamp"
  std::string kernel;                // "winograd"
  std::string output;                // "float32[1, 64, 56, 56]"
  std::vector<std::string> origins;  // The file's nodes.
  double start_seconds = 0;          // From the start of the run.
  double seconds = 0;
  double flops = 0;  // As plain arithmetic would take; 0 for a step that only moves data.
};

struct MemoryUse {
  size_t weight_bytes = 0;
  size_t arena_bytes = 0;  // Of the largest run so far.
  size_t live_bytes = 0;   // The most that was alive at once in that run: no arena can be smaller.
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
  MemoryUse memory_use() const;

  // Inputs and outputs are in the summary's order; an input that is not fed is a null tensor. Inputs are checked
  // against their declarations. Outputs own their elements, and may outlive the model.
  void run(Tensors inputs, std::span<Tensor> outputs, std::vector<StepTime>* profile = nullptr) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sprat
