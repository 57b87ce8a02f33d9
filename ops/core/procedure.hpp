// An operator that allocates its own outputs, because their sizes depend on data, or they are strings or sequences, or
// they are random. It runs on the CPU, as a stage of its own, and is never folded or merged with another.
#pragma once

#include <functional>

#include "ops/core/op.hpp"

namespace sprat {

// An empty one is of a value whose type and rank only a run can tell.
using MaybeFacts = std::vector<std::optional<Fact>>;

struct Procedure {
  std::string name;
  int output_count = 1;
  // The shape rule, with a new symbol for each size that depends on data. It runs again on concrete sizes before `run`.
  std::function<MaybeFacts(Facts inputs)> infer;
  // Any number of threads may call it at once. An output may share an input's elements.
  std::function<std::vector<Tensor>(Tensors inputs)> run;
};

}  // namespace sprat
