#include "runtime/bind/inference.hpp"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <ranges>

#include "ops/movement/movement.hpp"
#include "runtime/sharing.hpp"

namespace sprat {
namespace {

Fact infer(const Block::Instruction& instruction, Facts inputs) {
  Fact result = instruction.op.infer(inputs).value();
  const auto is_small = [](const Fact& fact) { return fact.constant && fact.constant.count() <= most_bound_elements; };
  const bool is_cheap = std::ranges::all_of(inputs, is_small) && result.shape.count().value() <= most_bound_elements;
  if (result.constant || !(instruction.shaping || is_cheap)) return result;
  std::vector<Tensor> contents(inputs.size());
  std::ranges::transform(inputs, contents.begin(), &Fact::constant);
  result.constant = evaluate(instruction.op, contents);
  return result;
}

}  // namespace

Inference::Inference(const Block& block) : block_(block), facts_(block.value_count), starts_(block.value_count) {
  for (const Block::Constant& constant : block.constants) facts_[constant.value] = constant.fact;
}

std::vector<bool> Inference::update(Tensors inputs) {
  std::vector<bool> changed(block_.value_count, is_new_);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& given = inputs[i];
    const auto [value, shaping] = block_.inputs[i];
    changed[value] =
        replace(value, {given.element(), Shape(given.extents()), shaping ? borrowed(given).owned() : Tensor()});
  }
  for (const Block::Instruction& instruction : block_.instructions) {
    if (!is_new_ && std::ranges::none_of(instruction.inputs, [&](int input) { return bool{changed[input]}; })) continue;
    try {
      changed[instruction.output] = replace(instruction.output, infer(instruction, inputs_of(instruction)));
    } catch (const Error& error) {
      throw within(instruction, error);
    }
    if (const auto* concat = instruction.op.as<Concat>()) {
      note_starts(instruction, concat->axis);
      changed[instruction.output] = true;  // Its parts may have moved, even if the whole is as large as it was.
    }
  }
  is_new_ = false;
  return changed;
}

Facts Inference::inputs_of(const Block::Instruction& instruction) {
  gathered_.clear();
  for (const int input : instruction.inputs) gathered_.push_back(facts_[input]);
  return gathered_;
}

Error Inference::within(const Block::Instruction& instruction, const Error& error) const {
  const auto describe = [&](std::string* out, int input) { *out += to_string(facts_[input]); };
  return error.within(text("{} on {}", instruction.label, absl::StrJoin(instruction.inputs, ", ", describe)));
}

bool Inference::replace(int value, Fact fact) {
  Fact& known = facts_[value];
  if (!is_new_ && known.element == fact.element && known.shape == fact.shape && known.constant == fact.constant)
    return false;
  known = std::move(fact);
  return true;
}

// Backwards, so that a part that is listed twice gets its first place.
void Inference::note_starts(const Block::Instruction& concat, int axis) {
  int64_t position = facts_[concat.output].dim(axis).value();
  for (const int part : std::views::reverse(concat.inputs)) {
    position -= facts_[part].dim(axis).value();
    Start& start = starts_[part];
    if (start.whole < 0 || start.whole == concat.output) start = {concat.output, position};
  }
}

}  // namespace sprat
