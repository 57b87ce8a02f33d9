// Runs a graph on each kind of CPU that this machine can stand in for, and on the GPU, and checks it against the
// reference. The GPU is the simulated one, unless SPRAT_CUDA_MODULE names another module.
//
//   SPRAT_TEST_DEVICE=cpu or gpu             only that device
//   SPRAT_TEST_SEEDS=all                     the GPU takes every seed, and not only the first few
//   SPRAT_TEST_ENABLE=branches,early-launch  Options::enabled
#pragma once

#include "backends/cpu/cpu.hpp"
#include "backends/options.hpp"
#include "tests/support/graphs.hpp"

namespace sprat::test {

struct GpuTrial {
  // Unless empty, one of the run's tasks must have this in its kernel's name, and no fallback is tried.
  std::string kernel;
  std::vector<Element> precisions{Element::f32, Element::f16, Element::bf16};
  Names disabled;
  // Unless 0, in place of the trial's.
  double tolerance = 0;
  bool may_use_cpu = false;
};

struct Trial {
  // On the CPU, one of the run's tasks must have this kernel, and none may be a reference.
  std::string kernel;
  // For f32. For 16 bits, it follows from how far the reference moves when all its values are rounded.
  double tolerance = 2e-5;
  // By default, inputs are uniform in [-1, 1].
  std::function<Tensor(const Fact& input)> input;
  // Also with AVX-512's tile sizes on portable leaves. For kernels that use no other leaves that depend on them.
  bool widest_tiles = false;
  GpuTrial gpu;
  ImageLayout layout = ImageLayout::nhwc;  // On the CPU.
};

// Each instruction set that the machine has, on one thread and on three: with its real caches and paired products, and
// with tiny caches and none.
// Results must not depend on the number of threads by a single bit.
// Then on the GPU, as below, but only for the first few seeds.
void check_kernel(const Trial& trial, const Recipe& recipe);

// The same, for a kernel that has no counterpart on the GPU.
void check_cpu_kernel(const Trial& trial, const Recipe& recipe);

// In each precision and, for products, convolutions and attention, under each fallback. Within `for_seeds`, each seed
// takes the next one of those. Results must repeat bit for bit, and no step may run on the CPU.
void check_gpu_kernel(const Trial& trial, const Recipe& recipe);

// Skips the test if there is no module to load. Tests that load it themselves call this first.
void require_gpu();

// Calls `body` with a generator for each of `count` seeds.
void for_seeds(int count, const std::function<void(Random& random)>& body);

std::vector<Tensor> make_inputs(const Trial& trial, const Graph& graph, Random& random);

// Random arithmetic after `x`: bias, residual, clamp and others, with operands that broadcast in several ways.
Value random_epilogue(Builder& b, Random& random, Value x, int channel_axis);

// An input of this shape that lies in memory in a random order, perhaps with gaps.
Value scattered_input(Builder& b, Random& random, const Extents& extents, Element element = Element::f32);

// The tile sizes of AVX-512 in plain loops, so that machines without it still test what drives its leaves.
const cpu::GemmLeaves& portable_avx512_leaves();

}  // namespace sprat::test
