// Reductions over whole axes.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// (data, axes). An empty list of axes reduces none.
struct Reduce {
  enum class Kind : uint8_t { sum, mean, max, min, product };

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

// The int64 position of the largest or smallest element along an axis. NaN counts as both.
struct ArgReduce {
  int axis = 0;
  bool largest = true;
  bool keep_axis = true;
  bool last = false;  // Which of equal elements is taken.

  std::string_view name() const { return largest ? "ArgMax" : "ArgMin"; }
  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const ArgReduce&) const = default;
};

// (data, axis). Each element is the reduction of those up to it along the axis.
struct Accumulate {
  enum class Kind : uint8_t { sum, product, log_sum_exp };

  static constexpr InputSet shaping = InputSet::from(1);
  Kind kind = Kind::sum;
  bool exclusive = false;  // An element leaves itself out.
  bool reverse = false;

  std::string_view name() const;
  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Accumulate&) const = default;
};

// Keeps the axes, with size 1.
Value reduce(Reduce::Kind kind, Value x, const Extents& axes);

}  // namespace sprat
