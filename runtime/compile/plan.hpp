// A compiled graph: a series of stages. Most models are one block.
#pragma once

#include <atomic>
#include <mutex>

#include "backends/options.hpp"
#include "graph/folding/allowance.hpp"
#include "graph/journal.hpp"
#include "runtime/compile/block.hpp"
#include "runtime/compile/eager.hpp"
#include "runtime/compile/nested.hpp"
#include "runtime/compile/tuned_blocks.hpp"

namespace sprat {

// What all the plans of one model share.
struct Compiler {
  Options options;
  Backend& cpu;
  Backend* gpu = nullptr;
  std::mutex mutex;  // Held by a run while it compiles a body.
  Journal journal;
  TunedBlocks tuned;
  std::atomic<size_t> warmed_sizes;  // How many times the model has been warmed.
  FoldingAllowance allowance{0};
};

// Values are numbered by their ids in the graph.
struct Plan {
  struct Made {
    int stage = 0;
    int output = 0;
  };

  struct Stage {
    std::variant<Block, Eager, Nested> work;
    std::vector<int> inputs;
    std::vector<int> outputs;
    // For each output of a block, which of the plan's it is, if no later stage reads it. Otherwise -1.
    std::vector<int> results;
    std::vector<Made> spent;  // What nothing reads after this stage.
  };

  int value_count = 0;
  std::vector<int> inputs;
  std::vector<std::pair<int, Tensor>> constants;  // Those that are read outside blocks.
  std::vector<Stage> stages;
  std::vector<int> outputs;
  std::vector<Made> delivered;  // The outputs that stages make.
};

// These rewrite the graph as the options say. Its `depth` is the number of bodies around it.
void run_passes(Graph& graph, const Options& options, Journal& journal, int depth = 0);
void choose_layouts(Graph& graph, const Options& options, Journal& journal);

// Of a graph that both have rewritten. The outputs of a body may share memory with its inputs.
std::unique_ptr<const Plan> plan_of(Graph& graph, Compiler& compiler, int depth = 0);
// Rewrites the graph first.
std::unique_ptr<const Plan> compile(Graph& graph, Compiler& compiler, int depth = 0);

}  // namespace sprat
