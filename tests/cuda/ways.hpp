// Runs the ways that a step offers on the GPU, and not only the one that it would choose.
#pragma once

#include "tests/backends/harness.hpp"

namespace sprat::test {

// Eighths are exact in every precision, and their sums of products in f32.
Tensor eighths(const Extents& extents, uint64_t seed);
Value weights(Builder& b, const Extents& extents);

// As an earlier step leaves it: in the stored type.
Value stored(Builder& b, const Extents& extents);
Value stored_image(Builder& b, int64_t count, int64_t channels, int64_t height, int64_t width);
// A result that is not itself the model's output is written in the stored type too.
Value inner(Value y);

struct Check {
  Element precision = Element::f16;
  // Each must be the kernels of some way. Ways with other kernels are not run.
  std::vector<std::string> ways;
  std::function<void(std::vector<Tensor>& inputs)> spoil;
};

// The inputs are eighths.
void check_ways(const Check& check, const Recipe& recipe);

}  // namespace sprat::test
