// The checks and steps that shape rules share. `what` names an input in messages: "the axes".
#pragma once

#include <string_view>

#include "ops/core/op.hpp"

namespace sprat {

void require_same_element(Facts inputs);
void require_float(const Fact& input);
void require_number(const Fact& input);
void require_rank(const Fact& input, int rank, std::string_view what);
void require_least_rank(const Fact& input, int rank, std::string_view what);
void require_one_element(const Fact& input, std::string_view what);
// Throws if the shape provably differs.
void require_shape(const Fact& input, const Shape& shape, std::string_view what);
// Throws if broadcasting `input` against `target` would provably enlarge the target.
void require_broadcasts_to(const Fact& input, const Shape& target, std::string_view what);

// False only if `size` is provably negative.
bool may_be_size(const Dim& size);

// An input that lists integers, one or two for each axis.
class List {
 public:
  // Throws unless `input` is such a list.
  List(const Fact& input, std::string_view what);

  std::optional<int> length() const;
  void require_length(const Dim& length) const;
  // The contents, whether constant or symbolic.
  std::optional<Shape> dims() const;
  // The contents as axes of a tensor of this rank, if they are constant.
  std::optional<Extents> axes(int rank) const;

 private:
  const Fact& input_;
  std::string_view what_;
  Dim length_;
};

// Makes the axes count from 0. Throws if one is out of range or repeated.
Extents distinct_axes(Extents axes, int rank);
bool contains(const Extents& axes, int64_t axis);

// A new symbol for each axis.
Shape unknown_shape(int rank);

// The sizes from axis `first` up to `last`.
template <class Sizes>
Sizes between(const Sizes& sizes, int first, int last) {
  return Sizes(sizes.begin() + first, sizes.begin() + last);
}

template <class Sizes>
Sizes joined(Sizes front, const Sizes& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

}  // namespace sprat
