// A block bound to concrete sizes: its tasks, and the place of every buffer that they use.
#pragma once

#include "runtime/block.hpp"
#include "runtime/room.hpp"

namespace sprat {

struct Binding {
  // What a task stands for.
  struct Origin {
    std::span<const Block::Instruction> instructions;  // Several for a chain, and none for a copy to an output.
    Element element;
    Extents extents;
  };
  struct Choice {
    int taken = 0;
    int ways = 1;
  };

  Schedule schedule;
  std::vector<Origin> origins;   // By task.
  std::vector<Choice> choices;   // By instruction.
  std::vector<Tensor> contents;  // By input: of those that shape an output.
  std::vector<View> results;     // By instruction. With no buffer, it was computed while binding.
  Rooms rooms;
  size_t live_bytes = 0;

  bool serves(Tensors given) const;
  // The way that each instruction took.
  Picks picks() const;
};

// The inputs that shape an output must lie in the CPU's memory.
std::unique_ptr<Binding> bind_block(const Block& block, Tensors inputs, const Picks& picks, const Rooms& rooms = {});

}  // namespace sprat
