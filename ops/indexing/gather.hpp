// Operators that copy the elements which another tensor points at.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// Makes a negative index count from the end. Throws if it is out of range.
int64_t index_in(int64_t index, int64_t size);
void require_indices(const Fact& indices);

// (data, indices)
struct Gather {
  static constexpr std::string_view name = "Gather";
  static constexpr bool any_element = true;
  int axis = 0;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Gather&) const = default;
};

// (data, indices)
struct GatherND {
  static constexpr std::string_view name = "GatherND";
  static constexpr bool any_element = true;
  int batch_axes = 0;

  std::optional<Fact> infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const GatherND&) const = default;
};

// (data, indices). The output has the shape of the indices, each of which replaces its own position on `axis`.
struct GatherElements {
  static constexpr std::string_view name = "GatherElements";
  static constexpr bool any_element = true;
  int axis = 0;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const GatherElements&) const = default;
};

// A negative axis counts from the end.
Value gather(Value data, Value indices, int axis);
Value gather_elements(Value data, Value indices, int axis);

}  // namespace sprat
