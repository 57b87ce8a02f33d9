// A block: compiled steps whose sizes all follow from the block's inputs, so that they can be bound together.
#pragma once

#include <string>
#include <vector>

#include "backends/backend.hpp"
#include "graph/graph.hpp"
#include "runtime/traits.hpp"

namespace sprat {

// Values are numbered within the block.
struct Block {
  struct Input {
    int value = 0;
    bool shaping = false;  // A shape rule reads its contents.
  };

  struct Constant {
    int value = 0;
    Fact fact;  // Without the contents if only steps with a packed copy read it.
  };

  struct Instruction {
    Op op;
    Step step;
    std::vector<int> inputs;
    int output = 0;
    bool shaping = false;  // A shape rule needs its result, which is therefore computed while binding.
    // The Concat that reads the output, if any, and as which input.
    int concat = -1;
    int concat_input = 0;
    std::string operation;  // "Conv+Add+Clamp"
    std::string label;      // "Conv node '/stem/conv'"
    std::vector<std::string> origins;
  };

  int value_count = 0;
  std::vector<Input> inputs;
  std::vector<Constant> constants;
  std::vector<Instruction> instructions;
  std::vector<int> outputs;
};

// What all blocks of one graph share while it is compiled.
class BlockCompiler {
 public:
  BlockCompiler(const Graph& graph, Backend& backend, bool plain_arithmetic)
      : graph_(graph),
        backend_(backend),
        plain_arithmetic_(plain_arithmetic),
        traits_(find_traits(graph)),
        kept_(graph.value_count()) {}

  // Appends to `inputs` the values that the block reads from outside.
  Block compile(std::span<const Node* const> nodes, const Values& outputs, Values& inputs);

  // A constant's contents in memory that the model owns. Each is copied once.
  const Tensor& keep(Value constant);

 private:
  class Builder;

  const Graph& graph_;
  Backend& backend_;
  bool plain_arithmetic_;
  std::vector<Traits> traits_;
  std::vector<Tensor> kept_;
};

}  // namespace sprat
