// The picks of all of a model's blocks, under keys that hold from one load to the next.
#pragma once

#include "runtime/compile/block.hpp"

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

}  // namespace sprat
