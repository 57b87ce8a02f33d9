// The task that computes each element of a view from the matching elements of others.
#pragma once

#include "backends/cuda/command.hpp"

namespace sprat::cuda {

struct Formula {
  std::string name;
  // Device code over the inputs' elements x0, x1, ... in the types of their views, and the FaultReport `fault`.
  std::string expression;
  std::string declarations;
  std::string fault;  // What a report means, if it can make one.
};

// All views have the output's extents.
Task formula_task(const Formula& formula, std::span<const View> inputs, const View& output);

}  // namespace sprat::cuda
