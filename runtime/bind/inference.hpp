// The facts of a block's values at the sizes of a run, with the contents of those that follow from sizes.
#pragma once

#include "runtime/compile/block.hpp"

namespace sprat {

class Inference {
 public:
  explicit Inference(const Block& block);

  // Runs the shape rules whose inputs differ from last time. Returns, by value, whether its fact has changed. If it
  // throws, the object is of no more use.
  std::vector<bool> update(Tensors inputs);

  const Fact& operator[](int value) const { return facts_[value]; }
  // Along the axis of the first Concat that reads it.
  int64_t start_of(int value) const { return starts_[value].position; }

  // They last until the next call.
  Facts inputs_of(const Block::Instruction& instruction);
  // The same error, told with the instruction and what it was given.
  Error within(const Block::Instruction& instruction, const Error& error) const;

 private:
  struct Start {
    int whole = -1;
    int64_t position = 0;
  };

  // Returns whether it differs. An equal one stays, as tasks may point into its contents.
  bool replace(int value, Fact fact);
  void note_starts(const Block::Instruction& concat, int axis);

  const Block& block_;
  bool is_new_ = true;
  std::vector<Fact> facts_;
  std::vector<Start> starts_;
  std::vector<Fact> gathered_;
};

}  // namespace sprat
