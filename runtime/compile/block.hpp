// A block: compiled steps whose sizes all follow from the block's inputs, so that they can be bound together.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "backends/backend.hpp"
#include "runtime/compile/known.hpp"
#include "runtime/compile/traits.hpp"

namespace sprat {

// For each instruction, the first of its step's ways to try. Empty stands for all zeros.
using Picks = std::vector<int>;

// What follows from sizes alone is computed once, while binding, if no tensor involved is larger than this.
constexpr int64_t most_bound_elements = 1024;

// Values are numbered within the block.
struct Block {
  struct Input {
    int value = 0;
    bool shaping = false;  // A shape rule reads its contents.
  };

  struct Constant {
    int value = 0;
    Fact fact;    // With the contents only if binding may need them.
    Tensor kept;  // In the backend's memory, unless only steps with a packed copy read it.
  };

  struct Instruction {
    Op op;
    Step step;
    std::vector<int> inputs;
    int output = 0;
    bool shaping = false;  // A shape rule needs its result, or the backend has no kernel: it runs while binding.
    // The Concat that reads the output first, if any.
    int concat = -1;
    std::string operation;  // "Conv+Add+Clamp"
    std::string label;      // "Conv node '/stem/conv'"
    std::vector<std::string> origins;
  };

  struct Tuned {
    std::mutex mutex;
    std::map<std::string, Picks> picks;  // By the inputs' sizes.
  };

  const Backend* backend = nullptr;
  int value_count = 0;
  std::vector<bool> exact;  // By value: see Traits.
  std::vector<Input> inputs;
  std::vector<Constant> constants;
  std::vector<Instruction> instructions;
  std::vector<int> outputs;
  std::shared_ptr<Tuned> tuned = std::make_shared<Tuned>();
};

// What all blocks of one graph share while it is compiled.
class BlockCompiler {
 public:
  // `gpu` may be null.
  BlockCompiler(const Graph& graph, Backend& cpu, Backend* gpu, bool plain_arithmetic);
  BlockCompiler(const BlockCompiler&) = delete;
  BlockCompiler& operator=(const BlockCompiler&) = delete;
  // The graph's constants may be freed afterwards.
  ~BlockCompiler();

  // Gives an operator its steps, on the GPU if a kernel there takes it. Empty for one that any backend can run.
  std::optional<Place> place(const Node& node);
  // The nodes have been placed. Appends to `inputs` the values that the block reads from outside.
  Block compile(std::span<const Node* const> nodes, std::optional<Place> place, const Values& outputs, Values& inputs);
  // A constant's contents in memory that the model owns. Each is copied once to each side.
  const Tensor& keep(Value constant, Place place);

 private:
  class Builder;

  // One step, or else a head and then its epilogue.
  struct Placed {
    std::optional<Place> place;
    std::vector<std::pair<Op, Step>> steps;
  };

  Backend& backend(Place place) const { return place == Place::gpu ? *gpu_ : cpu_; }
  // No steps if the backend declines.
  Placed compile_for(Backend& backend, const Node& node, std::vector<KernelRefusal>& refusals) const;

  const Graph& graph_;
  Backend& cpu_;
  Backend* gpu_;
  bool plain_arithmetic_;
  std::vector<Traits> traits_;
  // By the id of a value.
  std::vector<Placed> placed_;
  std::vector<std::array<Tensor, 2>> kept_;
};

}  // namespace sprat
