#include "runtime/compile/tuned_blocks.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace sprat {

BlockKey key_of(const Block& block) {
  std::string steps;
  for (const Block::Instruction& each : block.instructions) {
    steps += text("{} {} {}\n", each.label, each.operation, each.step.kernel);
  }
  return {text("{:016x}", XXH3_64bits(steps.data(), steps.size())), block.instructions.size()};
}

std::shared_ptr<Block::Tuned> tuned_of(TunedBlocks& blocks, const BlockKey& key) {
  return blocks.try_emplace(key, std::make_shared<Block::Tuned>()).first->second;
}

}  // namespace sprat
