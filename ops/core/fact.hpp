// What is known about a tensor before it is computed. Shape rules map facts to facts.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ops/core/dim.hpp"
#include "ops/core/tensor.hpp"

namespace sprat {

// Integer tensors of up to this many elements have their contents followed symbolically.
constexpr int64_t max_symbolic_count = 64;

struct Fact {
  Element element = Element::f32;
  Shape shape;
  // The contents, if they are the same in every run.
  Tensor constant;
  // The contents of a small integer or bool tensor, if they follow from sizes alone but are not constant.
  std::optional<std::vector<Dim>> symbolic;

  static Fact of(const Tensor& constant);

  int rank() const { return shape.rank(); }
  // A negative axis counts from the end.
  const Dim& dim(int64_t axis) const { return shape[axis_in(axis, rank())]; }

  // The contents of a small integer or bool tensor, whether constant or symbolic.
  std::optional<std::vector<Dim>> dims() const;
  // The contents of a constant integer tensor.
  std::optional<Extents> integers() const;
  // The value of a constant with one element.
  std::optional<double> scalar() const;
};

using Facts = std::span<const Fact>;

std::string to_string(const Fact& fact);  // "float32[batch, 3]"

}  // namespace sprat

template <>
struct std::formatter<sprat::Fact> : sprat::FormatByToString {};
