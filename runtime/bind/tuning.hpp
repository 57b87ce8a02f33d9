// Finds the fastest way for each step of a block, by timing them in place: in whole runs, on real data.
#pragma once

#include "runtime/bind/binding.hpp"

namespace sprat {

struct Trial {
  std::unique_ptr<Binding> binding;
  std::vector<double> seconds;  // By task.
};

// Each trial moves every step on to its next way, so there are about as many trials as one step has ways.
Picks tune(const Block& block, absl::FunctionRef<Trial(const Picks& picks)> trial);

}  // namespace sprat
