// Finds the fastest way for each step of a block, by timing them in place: in whole runs, on real data.
#pragma once

#include "runtime/binding.hpp"

namespace sprat {

// Tells a block from others by its steps alone, so that its picks can be found again in another process.
struct BlockKey {
  std::string digest;
  size_t steps = 0;

  auto operator<=>(const BlockKey&) const = default;
};
using TunedBlocks = std::map<BlockKey, std::shared_ptr<Block::Tuned>>;

BlockKey key_of(const Block& block);
// Adds an entry with no picks if there is none.
std::shared_ptr<Block::Tuned> tuned_of(TunedBlocks& blocks, const BlockKey& key);

struct Trial {
  std::unique_ptr<Binding> binding;
  std::vector<double> seconds;  // By task.
};

// Each trial moves every step on to its next way, so there are about as many trials as one step has ways.
Picks tune(const Block& block, absl::FunctionRef<Trial(const Picks& picks)> trial);

}  // namespace sprat
