// The shape rule and reference of Fused, which follow from those of its parts.
#include "ops/pointwise/fused.hpp"

#include "ops/movement/movement.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

void check(const Program& program, int64_t operands) {
  require(program.operands == operands && operands > 0, "the program takes {} operands, not {}", program.operands,
          operands);
  int registers = program.operands;
  for (const auto& [op, arguments] : program.instructions) {
    require(Program::admits(op.function), "a program cannot hold {}", op.name());
    for (const int argument : std::span(arguments).first(arity(op.function))) {
      require(argument >= 0 && argument < registers, "{} reads register {} before it is written", op.name(), argument);
    }
    ++registers;
  }
}

}  // namespace

std::string to_string(const Program& program) {
  std::string names;
  for (const Program::Instruction& instruction : program.instructions) {
    if (!names.empty()) names += '+';
    names += instruction.op.name();
  }
  return names;
}

Fact Fused::infer(Facts inputs) const {
  require(head_inputs >= 0 && head_inputs <= (head ? std::ssize(inputs) : 0), "the head cannot take {} of {} inputs",
          head_inputs, inputs.size());
  check(program, std::ssize(inputs) - head_inputs + (head ? 1 : 0));
  const Fact first = head ? head->infer(inputs.first(head_inputs)).value() : inputs[0];
  require(first.element == Element::f32, "a program's operands must be float32, not {}", first.element);
  Fact result{Element::f32, first.shape};
  for (const Fact& operand : inputs.subspan(head ? head_inputs : 1)) {
    require(operand.element == Element::f32, "a program's operands must be float32, not {}", operand.element);
    if (head) {
      require_broadcasts_to(operand, result.shape, "an operand");
    } else {
      result.shape = broadcast(result.shape, operand.shape);
    }
  }
  return result;
}

void Fused::reference(Tensors inputs, const Tensor& output) const {
  std::vector<Tensor> registers;
  if (head) registers.push_back(evaluate(*head, inputs.first(head_inputs)));
  registers.insert(registers.end(), inputs.begin() + head_inputs, inputs.end());
  for (const auto& [op, arguments] : program.instructions) {
    std::vector<Tensor> operands;
    for (const int argument : std::span(arguments).first(arity(op.function))) operands.push_back(registers[argument]);
    registers.push_back(evaluate(op, operands));
  }
  // The last register is smaller than the output if it does not depend on every operand.
  Op(Expand{}).reference(std::array{registers.back(), Tensor::list(output.extents())}, output);
}

}  // namespace sprat
