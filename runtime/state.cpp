#include "runtime/state.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <numeric>

#include "ops/shape_rules.hpp"
#include "runtime/growth.hpp"
#include "runtime/sharing.hpp"
#include "runtime/signature.hpp"

namespace sprat {
namespace {

// Takes the declaration of that name out of `left`, and returns its place among `all`.
size_t take(const std::vector<Declaration>& all, std::vector<size_t>& left, const std::string& name,
            std::string_view kind) {
  const size_t place = std::ranges::find(all, name, &Declaration::name) - all.begin();
  require(place < all.size(), "the model has no {} '{}'", kind, name);
  require(std::erase(left, place) == 1, "the {} '{}' is in two pairs", kind, name);
  return place;
}

void keep_only(std::vector<Declaration>& declarations, const std::vector<size_t>& places) {
  const std::vector<Declaration> all = std::exchange(declarations, {});
  for (const size_t place : places) declarations.push_back(all[place]);
}

std::vector<size_t> places_up_to(size_t count) {
  std::vector<size_t> places(count);
  std::iota(places.begin(), places.end(), 0);
  return places;
}

// Copies the elements of `from`, in whose memory the axis has one size, to `to`, in whose memory it has another.
void copy_along(int axis, const Tensor& from, int64_t from_size, const Tensor& to, int64_t to_size) {
  if (from.count() == 0) return;
  const Extents& extents = from.extents();
  const size_t step = byte_size_of(from.element(), between(extents, axis + 1, extents.rank()));
  const int64_t rows = count_of(between(extents, 0, axis));
  for (int64_t row = 0; row < rows; ++row) {
    std::copy_n(from.bytes() + row * from_size * step, extents[axis] * step, to.bytes() + row * to_size * step);
  }
}

// The size that a given input has on an axis of the same name.
std::optional<int64_t> size_of_namesake(const Dim& name, const std::vector<Declaration>& declared, Tensors given) {
  for (size_t i = 0; i < given.size(); ++i) {
    const Shape shape = declared[i].shape.value_or(Shape());
    const int64_t axis = std::ranges::find(shape, name) - shape.begin();
    if (axis < std::min(shape.rank(), given[i].rank())) return given[i].extents()[axis];
  }
  return {};
}

}  // namespace

State::State(Model model, std::span<const Feedback> pairs, int64_t capacity)
    : model_(std::move(model)),
      capacity_(capacity),
      summary_(model_.summary()),
      other_inputs_(places_up_to(summary_.inputs.size())),
      other_outputs_(places_up_to(summary_.outputs.size())),
      inputs_(summary_.inputs.size()),
      outputs_(summary_.outputs.size()) {
  require(capacity >= 0, "the capacity is {}, but must not be negative", capacity);
  for (const auto& [input, output] : pairs) {
    slots_.push_back({.input = take(summary_.inputs, other_inputs_, input, "input"),
                      .output = take(summary_.outputs, other_outputs_, output, "output")});
  }
  keep_only(summary_.inputs, other_inputs_);
  keep_only(summary_.outputs, other_outputs_);
  find_rooms();
}

void State::find_rooms() {
  const Plan& plan = model_.plan();
  rooms_.resize(plan.stages.size());
  for (Slot& slot : slots_) {
    const std::optional<Growth> growth = find_growth(plan, plan.inputs[slot.input], plan.outputs[slot.output]);
    if (!growth) continue;
    slot.axis = growth->room.axis;
    if (!growth->fits_a_room) continue;
    rooms_[growth->stage].reserve(slots_.size());  // So that no room moves.
    slot.room = &rooms_[growth->stage].emplace_back(growth->room);
  }
}

void State::run(Tensors inputs, std::span<Tensor> outputs, std::vector<StepTime>* profile, const Stop& stop,
                absl::FunctionRef<void()> deliver) {
  require(inputs.size() == other_inputs_.size() && outputs.size() == other_outputs_.size(),
          "a run with this state has {} inputs and {} outputs", other_inputs_.size(), other_outputs_.size());
  const absl::Cleanup release = [&] {
    std::ranges::fill(inputs_, Tensor());
    std::ranges::fill(outputs_, Tensor());
  };
  const Budget::Scope counted = model_.count_memory();
  for (size_t i = 0; i < inputs.size(); ++i) inputs_[other_inputs_[i]] = inputs[i];
  for (const Slot& slot : slots_) {
    Tensor& fed = inputs_[slot.input] = slot.value ? slot.value : first_value(slot, inputs);
    if (slot.room != nullptr && !slot.is_in_room()) fed = move_into(*slot.room, fed);
  }
  model_.run(inputs_, outputs_, {.profile = profile, .rooms = rooms_, .stop = stop});
  for (const size_t place : other_outputs_) unshare(outputs_[place], inputs_);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = std::move(outputs_[other_outputs_[i]]);
  deliver();
  for (Slot& slot : slots_) slot.value = std::move(outputs_[slot.output]);
}

void State::reset() {
  for (Slot& slot : slots_) slot.value = {};
}

Tensor State::read(std::string_view input) const {
  const Slot& slot = slots_[slot_named(input)];
  if (!slot.is_in_room()) return slot.value ? slot.value : first_value(slot, {});
  const Tensor dense(slot.value.element(), slot.value.extents());
  copy_along(slot.axis, slot.value, slot.room->capacity, dense, dense.extents()[slot.axis]);
  return dense;
}

void State::write(std::string_view input, const Tensor& value) {
  Slot& slot = slots_[slot_named(input)];
  require(value.place() == Place::cpu, "the value for '{}' must lie in the CPU's memory", input);
  check_input(model_.summary().inputs[slot.input], value);
  slot.value = value.owned();
}

size_t State::slot_named(std::string_view input) const {
  const auto is_named = [&](const Slot& slot) { return model_.summary().inputs[slot.input].name == input; };
  const size_t index = std::ranges::find_if(slots_, is_named) - slots_.begin();
  require(index < slots_.size(), "the state feeds no input '{}'", input);
  return index;
}

Tensor State::first_value(const Slot& slot, Tensors given) const {
  const Declaration& declared = model_.summary().inputs[slot.input];
  if (declared.fallback) return declared.fallback;
  require(declared.element && declared.shape && !is_boxed(*declared.element),
          "input '{}' is not declared as numbers of a known rank, so its first value must be written", declared.name);
  Extents extents;
  for (const Dim& size : *declared.shape) {
    if (size.is_known() || extents.rank() == slot.axis) {
      extents.push_back(size.is_known() ? size.value() : 0);
    } else {
      const bool has_name = to_string(size) != to_string(Dim::symbol());
      extents.push_back(size_of_namesake(size, summary_.inputs, given).value_or(has_name ? 0 : 1));
    }
  }
  const Tensor zeros(*declared.element, extents);
  std::fill_n(zeros.bytes(), zeros.byte_size(), std::byte{0});
  return zeros;
}

Tensor State::move_into(Room& room, const Tensor& value) const {
  constexpr int64_t least_growth = 16;
  require(room.axis < value.rank(), "{} has no axis {} to grow along", value, room.axis);
  Extents whole = value.extents();
  const int64_t size = whole[room.axis];
  whole[room.axis] = size < capacity_ ? capacity_ : (Dim(size) * 2 + least_growth).value();
  room.memory = allocate(byte_size_of(value.element(), whole));
  room.capacity = whole[room.axis];
  const Tensor moved(value.element(), value.extents(), room.memory);
  copy_along(room.axis, value, size, moved, room.capacity);
  return moved;
}

}  // namespace sprat
