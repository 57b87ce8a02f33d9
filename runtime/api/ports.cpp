#include "runtime/api/ports.hpp"

#include <cstring>

#include "runtime/api/summary.hpp"
#include "runtime/api/tensor.hpp"

namespace sprat::api {

Ports::Ports(const Summary& summary, std::string_view owner) : owner_(owner), summary_(expose(summary, storage_)) {
  for (size_t i = 0; i < summary_.input_count; ++i) input_positions_.emplace(summary_.inputs[i]->name, i);
}

// Which input the caller's input at `index` feeds.
size_t Ports::position_of(const char* name, size_t index) const {
  if (!name) {
    require(index < summary_.input_count, "too many inputs: {} has {}", owner_, summary_.input_count);
    return index;
  }
  // Most callers keep the model's order, which saves hashing.
  if (index < summary_.input_count && std::strcmp(name, summary_.inputs[index]->name) == 0) return index;
  if (const auto found = input_positions_.find(name); found != input_positions_.end()) return found->second;
  std::string names;
  for (const sprat_port* input : std::span(summary_.inputs, summary_.input_count)) names += text(" '{}'", input->name);
  fail(ErrorCode::invalid, "no input '{}'; {} has{}", name, owner_, names.empty() ? " none" : names);
}

Few<Tensor> Ports::borrow(std::span<const sprat_input> inputs) const {
  Few<Tensor> fed(summary_.input_count);
  for (size_t index = 0; index < inputs.size(); ++index) {
    const size_t position = position_of(inputs[index].name, index);
    const char* name = summary_.inputs[position]->name;
    require(!fed[position], "input '{}' is given twice", name);
    try {
      fed[position] = api::borrow(inputs[index].view);
    } catch (const Error& error) {
      throw error.within(text("input '{}'", name));
    }
  }
  return fed;
}

void Ports::check_output_count(size_t count) const {
  require(count == summary_.output_count, "output_count is {}, but {} has {}", count, owner_, summary_.output_count);
}

void hand_out(Few<Tensor>& tensors, std::span<sprat_tensor*> handles) {
  Few<std::unique_ptr<sprat_tensor>> owned;
  for (Tensor& tensor : tensors) {
    require(tensor.rank() <= max_rank, "an output has {} axes; at most {} are supported", tensor.rank(), max_rank);
    owned.push_back(std::make_unique<sprat_tensor>(NamedTensor{.tensor = std::move(tensor)}));
  }
  for (size_t i = 0; i < handles.size(); ++i) handles[i] = owned[i].release();
}

}  // namespace sprat::api
