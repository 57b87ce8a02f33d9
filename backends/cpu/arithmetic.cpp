#include "backends/cpu/arithmetic.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace sprat::cpu {
namespace {

constexpr int max_registers = Program::max_operands + Program::max_instructions;
constexpr int64_t slot_floats = 1024;
// A result that waits in a slot is an argument of a later instruction, and each has two at most.
constexpr int max_slots = Program::max_instructions / 2 + 1;

std::array<int, 2> arguments_of(const Program::Instruction& instruction) {
  return {instruction.arguments[0], instruction.arguments[arity(instruction.op.function) - 1]};
}

}  // namespace

Arithmetic::Arithmetic(Isa isa, const Program& program, int done) {
  const int count = static_cast<int>(program.instructions.size());
  std::array<int, max_registers> last_read{};
  for (int i = 0; i < count; ++i) {
    for (const int argument : arguments_of(program.instructions[i])) last_read.at(argument) = i;
  }
  std::array<int, max_registers> places{};
  for (int operand = 0; operand < program.operands; ++operand) places.at(operand) = operand;
  uint32_t busy = 0;
  for (int i = done; i < count; ++i) {
    const Pointwise& op = program.instructions[i].op;
    const auto [a, b] = arguments_of(program.instructions[i]);
    for (const int argument : {a, b}) {
      const int slot = places[argument] - Program::max_operands;
      if (slot < 0) used_operands_.push_back(places[argument]);
      if (slot >= 0 && last_read[argument] == i) busy &= ~(1U << slot);
    }
    const int slot = std::countr_one(busy);
    if (last_read.at(program.operands + i) > i) busy |= 1U << slot;
    places[program.operands + i] = Program::max_operands + slot;
    instructions_.push_back({pointwise_leaf(isa, op.function),
                             {places[a], places[b]},
                             slot,
                             static_cast<float>(op.alpha),
                             static_cast<float>(op.beta)});
  }
}

void Arithmetic::run(const Operands& operands, float* target, int64_t pitch, int64_t rows, int64_t columns) const {
  const auto has_no_gaps = [&](const Operand& operand) { return operand.pitch == (operand.splat ? 0 : columns); };
  if (rows > 1 && pitch == columns &&
      std::ranges::all_of(used_operands_, [&](int i) { return has_no_gaps(operands[i]); })) {
    columns *= std::exchange(rows, 1);
  }
  alignas(64) std::array<std::array<float, slot_floats>, max_slots> slots;
  const bool needs_slots = instructions_.size() > 1;
  const int64_t step_columns = needs_slots ? std::min(columns, slot_floats) : columns;
  const int64_t step_rows = needs_slots ? slot_floats / step_columns : rows;
  for (int64_t row = 0; row < rows; row += step_rows) {
    for (int64_t column = 0; column < columns; column += step_columns) {
      const auto operand = [&](int place) {
        return place < Program::max_operands ? operands[place].at(row, column)
                                             : Operand{slots[place - Program::max_operands].data(), step_columns};
      };
      for (const Instruction& instruction : instructions_) {
        const bool last = &instruction == &instructions_.back();
        instruction.leaf({.a = operand(instruction.places[0]),
                          .b = operand(instruction.places[1]),
                          .target = last ? target + row * pitch + column : slots[instruction.slot].data(),
                          .pitch = last ? pitch : step_columns,
                          .rows = std::min(step_rows, rows - row),
                          .columns = std::min(step_columns, columns - column),
                          .alpha = instruction.alpha,
                          .beta = instruction.beta});
      }
    }
  }
}

}  // namespace sprat::cpu
