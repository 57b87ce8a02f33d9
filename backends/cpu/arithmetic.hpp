// Runs a Program on blocks of floats, a few kilobytes at a time, so that its registers stay in L1.
#pragma once

#include "backends/cpu/simd/pointwise.hpp"
#include "ops/pointwise/fused.hpp"

namespace sprat::cpu {

using Operands = std::array<Operand, Program::max_operands>;

class Arithmetic {
 public:
  Arithmetic() = default;
  // Leaves out the first `done` instructions. Operand 0 then stands for their result, the only one that is read later.
  Arithmetic(Isa isa, const Program& program, int done = 0);

  bool empty() const { return instructions_.empty(); }
  // A rough cost, for sharing work among threads.
  double cycles_an_element() const { return 0.3 * static_cast<double>(instructions_.size()); }

  // The target may be an operand.
  void run(const Operands& operands, float* target, int64_t pitch, int64_t rows, int64_t columns) const;

 private:
  // Places below Program::max_operands are operands, and the rest are slots on the stack.
  struct Instruction {
    PointwiseLeaf leaf;
    std::array<int, 2> places;
    int slot;
    float alpha;
    float beta;
  };

  absl::InlinedVector<Instruction, 2> instructions_;
  absl::InlinedVector<int, 4> used_operands_;
};

}  // namespace sprat::cpu
