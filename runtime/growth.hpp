// Finds the outputs of a plan that can grow in place.
#pragma once

#include "runtime/compile/plan.hpp"
#include "runtime/room.hpp"

namespace sprat {

// A Concat that makes an output of the plan by extending an input of it.
struct Growth {
  size_t stage = 0;
  Room room;
  bool fits_a_room = false;
};

// `input` and `output` are values of the plan. Empty unless a Concat makes the one by extending the other.
std::optional<Growth> find_growth(const Plan& plan, int input, int output);

}  // namespace sprat
