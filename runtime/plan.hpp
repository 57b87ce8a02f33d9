// A compiled graph: a series of stages. Most models are one block.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "graph/folding/allowance.hpp"
#include "runtime/block.hpp"
#include "runtime/eager.hpp"
#include "runtime/model.hpp"
#include "runtime/tuning.hpp"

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

struct Plan;

// An If, a Loop or a Deferred node. A body is compiled when a run first needs it, for the types that it sees then.
class Nested {
 public:
  // Which body, then the element type and rank of each untyped input.
  using Key = absl::InlinedVector<uint8_t, 16>;

  // `captures` are what holds of the body's inputs, and `depth` is that of the node's own graph.
  Nested(const Node& node, int depth, std::vector<std::optional<Fact>> captures, std::optional<Loop> loop = {});

  const std::string& label() const { return label_; }
  bool has_condition() const { return bodies_.size() > 1; }
  const std::optional<Loop>& loop() const { return loop_; }
  // The inputs after an If's condition. For a Loop, all of these take the body's inputs, not the node's.
  Tensors captures(Tensors inputs) const { return inputs.last(captures_.size()); }
  Key key(Tensors inputs) const;
  const Plan& plan(Tensors inputs, Compiler& compiler) const;
  // Compiles each body whose types need no run to tell, and returns all that are compiled by now.
  std::vector<const Plan*> compile_ahead(Compiler& compiler) const;

 private:
  std::unique_ptr<const Plan> compile_body(size_t body, const MaybeFacts& inputs, Compiler& compiler) const;

  std::string label_;
  int depth_;
  std::vector<std::shared_ptr<const Graph>> bodies_;
  std::vector<std::optional<Fact>> captures_;
  std::optional<Loop> loop_;
  mutable std::map<Key, std::unique_ptr<const Plan>> plans_;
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
