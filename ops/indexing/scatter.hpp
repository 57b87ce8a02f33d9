// Operators that write updates into a copy of their data, where another tensor points. Updates apply in row-major
// order.
#pragma once

#include "ops/core/emitter.hpp"
#include "ops/reference.hpp"

namespace sprat {

// How an update meets the element that it points at. `mean` counts the data's element and each update once.
enum class Merge : uint8_t { replace, add, mul, max, min, mean };

// For all but a mean.
template <class T>
T merged(Merge merge, T old, T update) {
  if (merge == Merge::replace) return update;
  if (merge == Merge::add) return wide::add(old, update);
  if (merge == Merge::mul) return wide::multiply(old, update);
  return merge == Merge::max ? wide::max(old, update) : wide::min(old, update);
}

// (data, indices, updates). The inverse of GatherElements.
struct ScatterElements {
  static constexpr std::string_view name = "ScatterElements";
  static constexpr bool any_element = true;
  int axis = 0;
  Merge merge = Merge::replace;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const ScatterElements&) const = default;
};

// (data, indices, updates). The inverse of GatherND.
struct ScatterND {
  static constexpr std::string_view name = "ScatterND";
  static constexpr bool any_element = true;
  Merge merge = Merge::replace;

  // Of each index. The ranks tell, even where the size of the indices' last axis is not known yet.
  static int entries(Facts inputs) { return inputs[1].rank() - 1 + inputs[0].rank() - inputs[2].rank(); }

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const ScatterND&) const = default;
};

// The integers as they are. A run fails, naming `what`, unless they lie between 0 and the one element of `limit`.
Value bounded(Value integers, Value limit, std::string_view what);

}  // namespace sprat
