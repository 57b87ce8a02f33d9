#include "runtime/growth.hpp"

#include <algorithm>

#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"

namespace sprat {
namespace {

// -1 if it is not there.
int index_in(const std::vector<int>& values, int value) {
  const auto found = std::ranges::find(values, value);
  return found == values.end() ? -1 : static_cast<int>(found - values.begin());
}

// Whether the stage needs no more of a value than its sizes.
bool only_measures(const Plan::Stage& stage, int value) {
  const int input = index_in(stage.inputs, value);
  const auto* block = std::get_if<Block>(&stage.work);
  if (input < 0 || block == nullptr) return input < 0;
  const int number = block->inputs[input].value;
  return std::ranges::all_of(block->instructions, [&](const Block::Instruction& instruction) {
    return std::ranges::count(instruction.inputs, number) == 0 || instruction.op.as<Sizes>() != nullptr;
  });
}

// Only the one block knows how the two lie, so nothing else may read either.
bool is_private(const Plan& plan, const Plan::Stage& owner, int input, int output) {
  const auto is_blind = [&](const Plan::Stage& stage) {
    return &stage == &owner || (only_measures(stage, input) && only_measures(stage, output));
  };
  return std::ranges::all_of(plan.stages, is_blind) && std::ranges::count(plan.outputs, input) == 0 &&
         std::ranges::count(plan.outputs, output) == 1;
}

}  // namespace

std::optional<Growth> find_growth(const Plan& plan, int input, int output) {
  for (size_t index = 0; index < plan.stages.size(); ++index) {
    const Plan::Stage& stage = plan.stages[index];
    const auto* block = std::get_if<Block>(&stage.work);
    Room room{.input = index_in(stage.inputs, input), .output = index_in(stage.outputs, output)};
    if (block == nullptr || room.input < 0 || room.output < 0) continue;
    const auto last = std::ranges::find(block->instructions, block->outputs[room.output], &Block::Instruction::output);
    const Concat* concat = last == block->instructions.end() ? nullptr : last->op.as<Concat>();
    if (concat == nullptr || last->inputs.front() != block->inputs[room.input].value) continue;
    room.axis = concat->axis;
    const bool fits = block->backend->place() == Place::cpu && !block->inputs[room.input].shaping &&
                      is_private(plan, stage, input, output);
    return Growth{index, room, fits};
  }
  return {};
}

}  // namespace sprat
