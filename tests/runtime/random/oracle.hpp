// What a script should give. Each call is lowered on concrete tensors and computed at once by the references, so no
// graph, symbolic size, pass or kernel has a part in the answer.
#pragma once

#include <limits>

#include "tests/runtime/random/script.hpp"
#include "tests/support/tensors.hpp"

namespace sprat::test {

struct Oracle {
  // Sets the statement's outputs among `values`. Throws if it does not fit its inputs, or takes too much work.
  void run(const Statement& statement, std::vector<Tensor>& values);

  int64_t work_left = std::numeric_limits<int64_t>::max();  // In elements and products.
  // Unless null, each result that another order of arithmetic might round otherwise is moved a little at random.
  Random* noise = nullptr;
};

struct Verdict {
  std::string difference;  // Empty if the outputs are right.
  bool needed_slack = false;
};

// A float must be within 1e-4 of the largest in its tensor, or of 1, and all else must be equal. Only an element that
// the oracle's noise moves, as it does after a Floor near a whole number, gets slack: twice as far as it is moved.
Verdict judge(const Script& script, int run, Tensors outputs);

// Whether the oracle's noise moves no output by as much as `judge` allows.
bool is_steady(const Script& script, int run);
// Whether that noise can change a shape, as it does through NonZero, or make the run fail.
bool has_unsteady_shapes(const Script& script, int run);

}  // namespace sprat::test
