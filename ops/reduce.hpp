// Reductions over whole axes.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// (data, axes). An empty list of axes reduces none.
struct Reduce {
  enum class Kind : uint8_t { sum, mean, max, min };

  static constexpr InputSet shaping = InputSet::from(1);
  Kind kind = Kind::sum;
  bool keep_axes = true;

  // The reduced axes, from 0 and ascending, if they are constant.
  static std::optional<Extents> axes(Facts inputs);

  std::string_view name() const;
  std::optional<Fact> infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Reduce&) const = default;
};

// Keeps the axes, with size 1.
Value reduce(Reduce::Kind kind, Value x, const Extents& axes);

}  // namespace sprat
