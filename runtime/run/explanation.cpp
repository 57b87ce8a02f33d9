// Reads a stage's steps and memory plan off its binding.
#include "runtime/run/explanation.hpp"

#include "ops/movement/movement.hpp"
#include "ops/windows/blocked.hpp"

namespace sprat {
namespace {

std::string layout_of(const View& view) {
  const Extents order = order_of(view);
  const std::string_view gaps = fits(view, order, Fit::dense) ? "" : ", strided";
  if (view.is_dense()) return "row-major";
  if (order == all_axes(view.rank())) return text("row-major{}", gaps);
  if (view.rank() > 3 && order == channels_last(view.rank())) return text("channels last{}", gaps);
  return text("axes {}{}", order, gaps);
}

// By value. Whatever keeps a blocked image's rank keeps its blocks, until a view undoes them.
std::vector<bool> blocked_values(const Block& block, const Binding& binding) {
  std::vector<bool> blocked(block.value_count);
  for (size_t i = 0; i < block.instructions.size(); ++i) {
    const Block::Instruction& instruction = block.instructions[i];
    const auto* fused = instruction.op.as<Fused>();
    const Op& op = fused != nullptr && fused->head ? *fused->head : instruction.op;
    const bool follows = !op.reshapes() && op.as<Transpose>() == nullptr &&
                         std::ranges::any_of(instruction.inputs, [&](int input) { return bool{blocked[input]}; });
    blocked[instruction.output] =
        binding.results[i].rank() == 5 && (follows || op.as<Reblock>() != nullptr || op.as<BlockedConv>() != nullptr);
  }
  return blocked;
}

std::string blocked_layout(int64_t lanes) {
  if (lanes == 1) return "NCHW";
  return lanes == 16 ? "NC1HWC0" : text("NCHW{}", lanes);
}

struct Home {
  std::string_view memory;
  int64_t offset = -1;
};

std::unordered_map<const Buffer*, Home> homes_in(const Schedule& schedule) {
  std::unordered_map<const Buffer*, Home> homes;
  // The only planned buffers that end up nowhere are those inside chains.
  for (const Buffer& buffer : schedule.buffers) homes[&buffer] = {buffer.planned >= 0 ? "cache" : "constant"};
  for (const Schedule::Port& port : schedule.inputs) homes[port.buffer] = {"input"};
  for (const Schedule::Port& port : schedule.outputs) homes[port.buffer] = {"output"};
  for (const Schedule::Placed& placed : schedule.arena) {
    homes[placed.buffer] = {"arena", static_cast<int64_t>(placed.offset)};
  }
  return homes;
}

}  // namespace

Explanation::Stage* Explanation::count_run(const void* work) {
  const auto [entry, is_new] = positions_.try_emplace(work, stages_.size());
  if (is_new) stages_.emplace_back();
  ++stages_[entry->second].runs;
  return is_new ? &stages_.back() : nullptr;
}

void Explanation::add(const Block& block, const Binding& binding) {
  Stage* stage = count_run(&block);
  if (stage == nullptr) return;
  const Schedule& schedule = binding.schedule;
  *stage = {block.backend->place(), 1, {}, schedule.arena, schedule.arena_bytes, binding.memory.live_bytes};
  auto homes = homes_in(schedule);
  const std::vector<bool> blocked = blocked_values(block, binding);
  for (size_t i = 0; i < block.instructions.size(); ++i) {
    const Block::Instruction& instruction = block.instructions[i];
    const View& result = binding.results[i];
    const auto [memory, offset] = homes[result.buffer];
    const int64_t start = result.offset * static_cast<int64_t>(size_of(result.element));
    stage->steps.push_back(
        {.operation = instruction.operation,
         .kernel = std::string(instruction.step.kernel),
         .output = text("{}{}", result.element, result.extents),
         .layout = blocked[instruction.output] ? blocked_layout(result.extents.back()) : layout_of(result),
         .memory = std::string(memory),
         .offset = offset < 0 ? offset : offset + start,
         .origins = instruction.origins,
         .refusals = instruction.step.refusals});
  }
  for (size_t task = 0; task < schedule.tasks.size(); ++task) {
    for (const Block::Instruction& instruction : binding.origins[task].instructions) {
      std::string& tasks = stage->steps[&instruction - block.instructions.data()].tasks;
      const std::string& name = schedule.tasks[task].kernel;
      if (!tasks.ends_with(name)) tasks += (tasks.empty() ? "" : ", ") + name;
    }
  }
}

void Explanation::add(const Eager& eager, const Tensor& output) {
  if (Stage* stage = count_run(&eager)) {
    stage->steps.push_back({.operation = eager.procedure().name,
                            .tasks = "procedure",
                            .output = to_string(output),
                            .layout = "row-major",
                            .memory = "output",
                            .origins = eager.origins()});
  }
}

}  // namespace sprat
