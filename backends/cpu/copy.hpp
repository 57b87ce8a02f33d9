// Strided copies, for elements of any size.
#pragma once

#include "backends/binder.hpp"

namespace sprat::cpu {

// Strides count elements. The source need not be aligned.
struct PlaneCopy {
  const std::byte* from;
  int64_t from_row_stride;
  int64_t from_column_stride;
  std::byte* to;
  int64_t to_row_stride;
  int64_t to_column_stride;
  int64_t rows;
  int64_t columns;
};

void copy_plane(const PlaneCopy& plane, size_t element_size);

Task copy_task(const View& from, const View& to);

// Floats that are all 0, to copy from.
View zeros(const Extents& extents);

}  // namespace sprat::cpu
