// Operators that put elements in order. NaN is above every number, and -0 equals 0.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// An integer that compares as the number does.
uint64_t sort_key(double value);

// (data, k) gives the positions on `axis` of the k best elements, the best first. Of equal ones the first is better.
struct TopK {
  static constexpr std::string_view name = "TopK";
  static constexpr InputSet shaping = InputSet::from(1);
  int axis = 0;
  bool largest = true;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const TopK&) const = default;
};

}  // namespace sprat
