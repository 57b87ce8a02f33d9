// A compiled graph: a series of stages. Most models are one block.
#pragma once

#include <map>
#include <mutex>

#include "runtime/block.hpp"
#include "runtime/eager.hpp"
#include "runtime/model.hpp"

namespace sprat {

// What all the plans of one model share.
struct Compiler {
  Options options;
  Backend& cpu;
  Backend* gpu = nullptr;
  std::mutex mutex;  // Held by a run while it compiles a body.
};

struct Plan;

// An If or a Deferred node. A body is compiled when a run first needs it, for the types that it sees then.
class Nested {
 public:
  // Which body, then the element type and rank of each untyped input.
  using Key = absl::InlinedVector<uint8_t, 16>;

  Nested(const Node& node, std::vector<std::optional<Fact>> captures);

  const std::string& label() const { return label_; }
  bool has_condition() const { return bodies_.size() > 1; }
  // The inputs after an If's condition.
  Tensors captures(Tensors inputs) const { return inputs.last(captures_.size()); }
  Key key(Tensors inputs) const;
  const Plan& plan(Tensors inputs, Compiler& compiler) const;

 private:
  std::string label_;
  std::vector<std::shared_ptr<const Graph>> bodies_;
  std::vector<std::optional<Fact>> captures_;
  mutable std::map<Key, std::unique_ptr<const Plan>> plans_;
};

// Values are numbered by their ids in the graph.
struct Plan {
  struct Stage {
    std::variant<Block, Eager, Nested> work;
    std::vector<int> inputs;
    std::vector<int> outputs;
    // For each output of a block, which of the plan's it is, if no later stage reads it. Otherwise -1.
    std::vector<int> results;
  };

  int value_count = 0;
  std::vector<int> inputs;
  std::vector<std::pair<int, Tensor>> constants;  // Those that are read outside blocks.
  std::vector<Stage> stages;
  std::vector<int> outputs;
};

// Optimizes the graph first, if the options say so.
std::unique_ptr<const Plan> compile(Graph& graph, Compiler& compiler);

}  // namespace sprat
