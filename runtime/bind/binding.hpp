// A block bound to concrete sizes: its tasks, and the place of every buffer that they use.
#pragma once

#include "runtime/bind/inference.hpp"
#include "runtime/bind/memory_plan.hpp"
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
  // What binding one step did, besides adding tasks. A later binding repeats that if the step would see the same.
  struct Trace {
    bool is_repeatable = false;
    Element element = Element::f32;  // In which its output is stored.
    size_t first_buffer = 0;
    absl::InlinedVector<size_t, 2> temporaries;          // The bytes of each.
    absl::InlinedVector<std::pair<int, View>, 1> views;  // The values that got a new one.
    std::vector<View> overwritable;
  };

  explicit Binding(const Block& block)
      : facts(block), choices(block.instructions.size()), traces(block.instructions.size()) {}

  Inference facts;
  Schedule schedule;
  std::vector<Origin> origins;   // By task.
  std::vector<Choice> choices;   // By instruction.
  std::vector<Trace> traces;     // By instruction.
  std::vector<Tensor> contents;  // By input: of those that shape an output.
  std::vector<View> results;     // By instruction. With no buffer, it was computed while binding.
  Rooms rooms;
  MemoryPlan memory;

  bool serves(Tensors given) const;
  // The way that each instruction took.
  Picks picks() const;
};

// The inputs that shape an output must lie in the CPU's memory. `spent` is null, or a binding of the same block from
// which it takes the steps that the new sizes leave as they were: in decoding, most of them.
std::unique_ptr<Binding> bind_block(const Block& block, Tensors inputs, const Picks& picks, const Rooms& rooms = {},
                                    std::unique_ptr<Binding> spent = nullptr);

}  // namespace sprat
