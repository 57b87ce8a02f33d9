// Operators that copy the elements which another tensor points at.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// Makes a negative index count from the end. Throws if it is out of range.
int64_t index_in(int64_t index, int64_t size);

// (data, indices)
struct Gather {
  static constexpr std::string_view name = "Gather";
  int axis = 0;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Gather&) const = default;
};

// (data, indices)
struct GatherND {
  static constexpr std::string_view name = "GatherND";
  int batch_axes = 0;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const GatherND&) const = default;
};

}  // namespace sprat
