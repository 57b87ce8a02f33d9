// The product of a mixture of experts, in which each row chooses its weights.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// (x [rows, k], weights [groups, k, n], choices [rows, s]) gives [rows, s, n]. The choices are int64.
struct GroupedMatMul {
  static constexpr std::string_view name = "GroupedMatMul";
  bool transpose_b = false;  // The weights are [groups, n, k].

  // Throws unless the choice is one of the groups.
  static int64_t checked(int64_t choice, int64_t groups);

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const GroupedMatMul&) const = default;
};

}  // namespace sprat
