// Tensors that share memory. A run's outputs share theirs with nothing, so that a caller may write to them.
#pragma once

#include <span>

#include "ops/core/tensor.hpp"

namespace sprat {

// Whether any bytes of `a` are also those of `b`, or of an item of it.
bool overlap(const Tensor& a, const Tensor& b);

// The start of `memory` as a tensor, which does not keep it alive.
Tensor laid_in(const Tensor& memory, Element element, const Extents& extents);

// The same elements, which `Tensor::owned` will copy.
Tensor borrowed(const Tensor& tensor);

// Replaces a tensor of numbers by a copy, if it overlaps any of the others.
void unshare(Tensor& tensor, std::span<const Tensor> others);

}  // namespace sprat
