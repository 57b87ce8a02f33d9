// A block bound to concrete sizes: its tasks, and the place of every buffer that they use.
#pragma once

#include <deque>

#include "runtime/block.hpp"

namespace sprat {

struct Binding {
  struct BoundTask {
    Task task;
    std::span<const Block::Instruction> instructions;  // Several for a chain, and none for a copy to an output.
    int step;
    bool reads_source_once;  // No other input of its step shares the buffer of its link's source.
    Element element;
    Extents extents;
  };

  struct ArenaBuffer {
    Buffer* buffer;
    size_t offset;
  };

  struct Port {
    Buffer* buffer;
    Element element;
    Extents extents;
    Tensor contents;  // Of a shaping input.
  };

  std::vector<BoundTask> tasks;
  // A run gives these buffers their addresses.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<ArenaBuffer> arena;

  size_t arena_bytes = 0;
  size_t live_bytes = 0;
  size_t scratch_bytes = 0;

  std::deque<Buffer> buffers;
  std::vector<Tensor> constants;  // Computed while binding.

  bool serves(Tensors given) const;
};

std::unique_ptr<Binding> bind_block(const Block& block, Tensors inputs, const Backend& backend, int threads);

}  // namespace sprat
