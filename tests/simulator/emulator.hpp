// Runs a kernel that was compiled for the CPU, and holds it to the rules of a GPU and to the ranges of its call.
#pragma once

#include "backends/cuda/module/table.hpp"
#include "tests/simulator/machine.hpp"

namespace sprat::simulator {

inline constexpr size_t most_shared_bytes = size_t{227} << 10;

struct Emulation {
  cuda::module::Grid grid;
  cuda::module::Call call;
  bool early;
  // Blocks, warps and lanes go from last to first. A missing barrier shows in at least one of the two orders.
  bool backwards;
};

// Throws a fault that names the thread if the kernel breaks a rule or crashes. One may run at a time.
void emulate(const Entry& kernel, const Emulation& emulation);

}  // namespace sprat::simulator
