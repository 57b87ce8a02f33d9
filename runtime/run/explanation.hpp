// How a run went: its stages, their steps, and where everything lay in memory.
#pragma once

#include <unordered_map>

#include "runtime/bind/binding.hpp"
#include "runtime/compile/eager.hpp"

namespace sprat {

class Explanation {
 public:
  struct Step {
    std::string operation;
    std::string kernel;  // By the name that disables it; empty for a reference or a movement.
    std::string tasks;   // "copy, winograd"; empty for a view, and for what is computed while binding.
    std::string output;
    std::string layout;
    std::string memory;   // Where the output lies: "arena", "cache", "input", "output" or "constant".
    int64_t offset = -1;  // In the arena.
    std::vector<std::string> origins;
    std::vector<KernelRefusal> refusals;
  };

  struct Stage {
    Place place = Place::cpu;
    int64_t runs = 0;
    std::vector<Step> steps;
    std::vector<Schedule::Placed> buffers;  // Their addresses may be gone.
    size_t arena_bytes = 0;
    size_t live_bytes = 0;
  };

  // A stage that runs again is only counted.
  void add(const Block& block, const Binding& binding);
  void add(const Eager& eager, const Tensor& output);

  const std::vector<Stage>& stages() const { return stages_; }

 private:
  // Null unless this is its first run.
  Stage* count_run(const void* work);

  std::vector<Stage> stages_;
  std::unordered_map<const void*, size_t> positions_;
};

}  // namespace sprat
