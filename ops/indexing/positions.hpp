// Steps that formulas over positions share.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// A vector as a tensor of this rank, all of whose other axes have size 1.
Value along(Value vector, int axis, int rank);
Value expand(Value x, const Shape& shape);
// A scalar of the type of `like`: 0, or the empty string.
Value zero_like(Value like);
// The int64 vector 0, 1, ..., for a count that is the one element of an int64 tensor.
Value count_up_to(Value count);

}  // namespace sprat
