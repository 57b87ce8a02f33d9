// The checks and steps that shape rules share.
#include "ops/shape_rules.hpp"

#include <algorithm>

namespace sprat {

void require_same_element(Facts inputs) {
  for (const Fact& input : inputs) {
    require(input.element == inputs[0].element, "the inputs are {} and {}, but must have one type", inputs[0].element,
            input.element);
  }
}

void require_float(const Fact& input) {
  require(is_float(input.element), "the input is {}, but must be a float", input.element);
}

void require_number(const Fact& input) {
  require(input.element != Element::boolean, "the input is bool, but must be a number");
}

void require_rank(const Fact& input, int rank, std::string_view what) {
  require(input.rank() == rank, "{} must have rank {}, not {}", what, rank, input.rank());
}

void require_least_rank(const Fact& input, int rank, std::string_view what) {
  require(input.rank() >= rank, "{} must have rank {} or more, not {}", what, rank, input.rank());
}

void require_one_element(const Fact& input, std::string_view what) {
  require(may_equal(input.shape.count(), 1), "{} must have one element, not the shape {}", what, input.shape);
}

void require_shape(const Fact& input, const Shape& shape, std::string_view what) {
  require(std::ranges::equal(input.shape, shape, may_equal), "{} has the shape {}, but must have {}", what, input.shape,
          shape);
}

void require_broadcasts_to(const Fact& input, const Shape& target, std::string_view what) {
  const auto fits = [](const Dim& size, const Dim& wanted) { return may_equal(size, 1) || may_equal(size, wanted); };
  require(input.rank() <= target.rank() && std::equal(input.shape.rbegin(), input.shape.rend(), target.rbegin(), fits),
          "{} has the shape {}, which does not broadcast to {}", what, input.shape, target);
}

bool may_be_size(const Dim& size) { return at_most(0, size).value_or(true); }

List::List(const Fact& input, std::string_view what) : input_(input), what_(what), length_(input.shape.count()) {
  // A scalar passes for a list of one, as exporters write it.
  require(is_integer(input.element) && input.rank() <= 1, "{} must be a list of integers, not {}", what, input);
  require(!length_.is_known() || length_.value() <= 2 * max_rank, "{} has {} entries, but a tensor has at most {} axes",
          what, length_, max_rank);
}

std::optional<int> List::length() const {
  if (!length_.is_known()) return {};
  return static_cast<int>(length_.value());
}

void List::require_length(const Dim& length) const {
  require(may_equal(length_, length), "{} must have {} entries, not {}", what_, length, length_);
}

std::optional<Shape> List::dims() const {
  if (length_ == 0) return Shape();
  if (const auto integers = input_.integers()) return Shape(*integers);
  if (const auto dims = input_.dims()) return Shape(dims->begin(), dims->end());
  return {};
}

std::optional<Extents> List::axes(int rank) const {
  if (length_ == 0) return Extents();
  if (auto integers = input_.integers()) return distinct_axes(*std::move(integers), rank);
  return {};
}

Extents distinct_axes(Extents axes, int rank) {
  for (auto* axis = axes.begin(); axis != axes.end(); ++axis) {
    *axis = axis_in(*axis, rank);
    require(std::find(axes.begin(), axis, *axis) == axis, "axis {} is named twice", *axis);
  }
  return axes;
}

bool contains(const Extents& axes, int64_t axis) { return std::ranges::find(axes, axis) != axes.end(); }

Shape unknown_shape(int rank) {
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) shape.push_back(Dim::symbol());
  return shape;
}

}  // namespace sprat
