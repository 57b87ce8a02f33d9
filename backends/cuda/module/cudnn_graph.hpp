// A convolution or attention as a graph of cuDNN's. This hides the frontend, whose headers take most of a minute to
// compile.
#pragma once

#include <cudnn.h>

#include <memory>
#include <unordered_map>
#include <vector>

#include "backends/cuda/module/table.hpp"

namespace sprat::cuda::module {

// The GPU to plan for: a live one or, without a handle, a described one.
struct CudnnTarget {
  int sm = 0;
  cudnnHandle_t handle = nullptr;
  std::string_view description;
};

// One way that cuDNN has to run a graph, and what it notes about it.
struct Engine {
  int64_t index = 0;  // In the heuristic's list.
  std::string name;
  uint64_t workspace_bytes = 0;
  bool compiles = false;
  bool tensor_cores = false;
  bool winograd = false;
  // It rounds operands or partial sums, uses an FFT or Winograd's larger tiles, or sums in no fixed order.
  bool inexact = false;
};

// One thread uses it at a time. Whatever cuDNN rejects is thrown as a refusal.
class CudnnGraph {
 public:
  CudnnGraph(const Operation& operation, const CudnnTarget& target);
  ~CudnnGraph();

  // Its nodes and tensors, as the frontend saves them. Only before `find_engines`, which rewrites attention.
  std::string json() const;
  // In the heuristic's order. Fallbacks take almost any graph, but slowly. Only once.
  std::vector<Engine> find_engines(bool with_fallbacks);
  // Readies the engine for `execute`, and returns the workspace that it turns out to need.
  uint64_t build(const Engine& engine);
  void execute(cudnnHandle_t handle, const Pointers& pointers) const;

 private:
  std::unique_ptr<struct Frontend> frontend_;
  cudnnHandle_t handle_;
};

// By the uid of each tensor in the graph.
std::unordered_map<int64_t, void*> addresses_of(const Pointers& pointers);

// As CudnnTarget takes it.
std::string description_of(cudnnHandle_t handle, int ordinal);

}  // namespace sprat::cuda::module
