// Tensors that share memory. A run's outputs share theirs with nothing, so that a caller may write to them.
#pragma once

#include <span>
#include <vector>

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

// Does that for a run's outputs among themselves, without comparing every pair. Once it has seen as many, it allocates
// only the copies.
class Separator {
 public:
  // Those that have a destination lie in the caller's memory, and are left alone.
  void separate(std::span<Tensor> outputs, std::span<const Tensor> destinations);

 private:
  struct Region {
    uintptr_t begin;
    uintptr_t end;
    Tensor* owner;  // Null for an item of a container, which stays where it is.
  };

  void add(const Tensor& tensor, Tensor* owner);

  std::vector<Region> regions_;
};

}  // namespace sprat
