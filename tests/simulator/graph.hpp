// Captured work, which each replay does in another of the orders that its dependencies allow.
#pragma once

#include <optional>

#include "tests/simulator/simulation.hpp"

namespace sprat::cuda::module {

struct Graph {
  // A launch or execution, or else a stamp. Says whether it follows the one before it.
  bool add(simulator::Work work, bool is_call);
  // The next call follows only these calls.
  void follow(std::span<const uint32_t> calls);

  // For the next replay: with the latest that is ready first, then at random, then as captured.
  std::vector<simulator::Work> next_order();

 private:
  struct Node {
    simulator::Work work;
    size_t predecessors;
    std::vector<size_t> successors;
  };

  std::vector<Node> nodes_;
  std::vector<size_t> calls_;
  std::optional<std::vector<size_t>> followed_;
  uint64_t replays_ = 0;
};

}  // namespace sprat::cuda::module
