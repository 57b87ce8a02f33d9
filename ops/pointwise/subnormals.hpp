// Weight decay leaves subnormal numbers in dead channels, and many processors multiply them a hundred times slower.
// So they count as zero, unless all the weights beside them are faint too.
#pragma once

#include <span>

#include "ops/core/tensor.hpp"

namespace sprat {

// Whether every element of a float32 tensor is smaller than 2^-64. Of most weights, it reads only the first.
bool is_faint(const Tensor& weights);

// Each becomes the zero of its sign.
void clear_subnormals(std::span<float> numbers);

}  // namespace sprat
