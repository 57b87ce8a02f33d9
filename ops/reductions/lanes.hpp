// Walks the lanes of a tensor, for references. A lane is the elements that differ only along some adjacent axes.
#pragma once

#include "ops/shape_rules.hpp"

namespace sprat {

// The elements of a lane of the input, and the same places in the output.
struct Lane {
  const Tensor& input;
  const Tensor& output;
  int64_t first;
  int64_t length;
  int64_t step;

  int64_t place(int64_t i) const { return first + i * step; }
  double operator[](int64_t i) const { return input.get<double>(place(i)); }

  double sum(auto function) const {
    double total = 0;
    for (int64_t i = 0; i < length; ++i) total += function((*this)[i]);
    return total;
  }
  double mean(auto function) const { return sum(function) / static_cast<double>(length); }
  void write(auto function) const {
    for (int64_t i = 0; i < length; ++i) output.set(place(i), function((*this)[i]));
  }
};

// A lane spans the axes from `first_axis` up to `end_axis`.
template <class Visitor>
void for_each_lane(const Tensor& input, const Tensor& output, int first_axis, int end_axis, Visitor visitor) {
  if (input.count() == 0) return;
  const int64_t length = count_of(between(input.extents(), first_axis, end_axis));
  const int64_t step = count_of(between(input.extents(), end_axis, input.rank()));
  for (int64_t outer = 0; outer < input.count(); outer += length * step) {
    for (int64_t inner = 0; inner < step; ++inner) visitor(Lane{input, output, outer + inner, length, step});
  }
}

}  // namespace sprat
