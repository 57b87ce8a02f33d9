// Runs a graph on each kind of CPU that this machine can stand in for, and checks it against the reference.
#pragma once

#include "backends/cpu/cpu.hpp"
#include "tests/support/graphs.hpp"

namespace sprat::test {

struct Trial {
  // One of the run's tasks must have this kernel, and none may be a reference.
  std::string kernel;
  double tolerance = 2e-5;
  // By default, inputs are uniform in [-1, 1].
  std::function<Tensor(const Fact& input)> input;
  // Also with AVX-512's tile sizes on portable leaves. For kernels that use no other leaves that depend on them.
  bool widest_tiles = false;
};

// Each instruction set that the machine has, on one thread and on three: with its real caches and paired products, and
// with tiny caches and none.
// Results must not depend on the number of threads by a single bit.
void check_kernel(const Trial& trial, const Recipe& recipe);

// Calls `body` with a generator for each of `count` seeds.
void for_seeds(int count, const std::function<void(Random& random)>& body);

// Random arithmetic after `x`: bias, residual, clamp and others, with operands that broadcast in several ways.
Value random_epilogue(Builder& b, Random& random, Value x, int channel_axis);

// An input of this shape that lies in memory in a random order, perhaps with gaps.
Value scattered_input(Builder& b, Random& random, const Extents& extents, Element element = Element::f32);

// The tile sizes of AVX-512 in plain loops, so that machines without it still test what drives its leaves.
const cpu::GemmLeaves& portable_avx512_leaves();

}  // namespace sprat::test
