// Memory in which a block's input has room to grow, so that the Concat which extends it writes only the new part.
#pragma once

#include "ops/core/tensor.hpp"

namespace sprat {

// The input and the output both start where the memory does. If the output does not fit, it is made as any other.
struct Room {
  int input = 0;  // Among the block's.
  int output = 0;
  int axis = 0;
  int64_t capacity = 0;  // Along the axis.
  std::shared_ptr<std::byte> memory;

  Strided layout(const Extents& extents) const {
    Extents whole = extents;
    whole[axis] = capacity;
    return {extents, Strided::dense(whole).strides};
  }
  bool operator==(const Room&) const = default;
};

using Rooms = std::vector<Room>;

}  // namespace sprat
