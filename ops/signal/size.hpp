// Reads a size that an operator takes as a scalar input.
#pragma once

#include "ops/shape_rules.hpp"

namespace sprat {

// A new symbol, if only a run can tell.
inline Dim read_size(const Fact& input, std::string_view what, int64_t least = 1) {
  const List list(input, what);
  list.require_length(1);
  const Dim size = list.dims().value_or(unknown_shape(1)).front();
  require(at_most(least, size).value_or(true), "{} is {}, but must be at least {}", what, size, least);
  return size;
}

}  // namespace sprat
