// Lists whose length a model or its inputs choose. Like tensors, they count against the memory limit, and are refused
// if they exceed the machine's memory. One that grows on a worker's thread is not counted.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "ops/core/budget.hpp"
#include "ops/core/tensor.hpp"

namespace sprat {

void* allocate_counted(size_t bytes);
void free_counted(void* memory, size_t bytes);

template <class T>
struct CountedAllocator {
  using value_type = T;

  CountedAllocator() = default;
  template <class Other>
  CountedAllocator(const CountedAllocator<Other>& /*other*/) {}  // NOLINT(google-explicit-constructor)

  T* allocate(size_t count) {
    static_assert(alignof(T) <= alignof(std::max_align_t));
    return static_cast<T*>(allocate_counted(count * sizeof(T)));
  }
  void deallocate(T* memory, size_t count) { free_counted(memory, count * sizeof(T)); }
  bool operator==(const CountedAllocator&) const = default;
};

template <class T>
using CountedVector = std::vector<T, CountedAllocator<T>>;

// A copy of the values, which must fill the extents.
template <class T>
Tensor to_tensor(const Extents& extents, const CountedVector<T>& values) {
  Tensor tensor(element_of<T>, extents);
  std::ranges::copy(values, tensor.data<T>());
  return tensor;
}

// Gathers the strings of a tensor, in order. Each counts as soon as it is added.
class CountedStrings {
 public:
  // Throws if there would be too many.
  explicit CountedStrings(Extents extents);

  void add(std::string value);
  Tensor finish();

 private:
  Extents extents_;
  std::optional<Budget::Claim> claim_{std::in_place};
  std::vector<std::string> values_;
};

}  // namespace sprat
