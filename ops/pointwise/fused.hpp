// Several operators that run as one step, so that what passes between them stays in the cache.
#pragma once

#include <array>

#include "ops/pointwise/pointwise.hpp"

namespace sprat {

// Straight-line arithmetic on floats. Registers 0 to `operands` - 1 hold its broadcast operands; each instruction
// writes the next register, and the last one written is the result.
struct Program {
  struct Instruction {
    Pointwise op;
    std::array<int, 2> arguments{};  // A function of one number reads the first only.
    bool operator==(const Instruction&) const = default;
  };

  static constexpr int max_operands = 8;
  static constexpr int max_instructions = 24;

  int operands = 0;
  std::vector<Instruction> instructions;

  // Whether the function maps floats to a float, so that a program may hold it.
  static bool admits(Function function) { return function < Function::is_nan; }

  bool operator==(const Program&) const = default;
};

std::string to_string(const Program& program);  // "Add+Clamp"

// `head` takes the first `head_inputs` inputs. Its result is the program's operand 0 and has the output's shape; the
// other inputs are the other operands. Without a head, all inputs are operands. Operands and result are f32.
struct Fused {
  static constexpr std::string_view name = "Fused";
  std::optional<Op> head;  // Has no shaping inputs.
  int head_inputs = 0;
  Program program;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Fused&) const = default;
};

}  // namespace sprat
