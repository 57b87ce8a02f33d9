// How a run of a model or a state takes its inputs, and hands out its results.
#pragma once

#include <absl/container/inlined_vector.h>
#include <sprat/sprat.h>

#include <string_view>
#include <unordered_map>

#include "runtime/api/storage.hpp"
#include "runtime/model.hpp"

namespace sprat::api {

// On the stack for most models, because a run may take only microseconds.
template <class T>
using Few = absl::InlinedVector<T, 8>;

// The inputs and outputs of a run.
class Ports {
 public:
  // The summary must outlive it. `owner` names its owner in messages.
  Ports(const Summary& summary, std::string_view owner);

  const sprat_summary& summary() const { return summary_; }
  // In the summary's order, with a null tensor for each that is not given.
  Few<Tensor> borrow(std::span<const sprat_input> inputs) const;
  void check_output_count(size_t count) const;

 private:
  size_t position_of(const char* name, size_t index) const;

  std::string_view owner_;
  Storage storage_;
  sprat_summary summary_;
  std::unordered_map<std::string_view, size_t> input_positions_;
};

// Fills all of `handles`, or none.
void hand_out(Few<Tensor>& tensors, std::span<sprat_tensor*> handles);

}  // namespace sprat::api
