// Random windows, and images that fit them.
#pragma once

#include "ops/windows/window.hpp"
#include "tests/support/tensors.hpp"

namespace sprat::test {

struct Geometry {
  Window window;
  Extents input;  // [batch, channels, spatial axes...]
};

inline Geometry random_geometry(Random& random, int rank, int64_t channels, int64_t most_extra) {
  Geometry geometry{.input = {random.between(1, 2), channels}};
  Window& window = geometry.window;
  for (int axis = 0; axis < rank; ++axis) {
    window.kernel.push_back(rank == 3 ? random.between(1, 3) : random.one_of({1, 2, 3, 3, 5, 7}));
    window.strides.push_back(random.one_of({1, 1, 2, 3}));
    window.dilations.push_back(random.one_of({1, 1, 1, 2}));
    window.pads_before.push_back(random.between(0, window.kernel[axis] - 1));
    window.pads_after.push_back(random.between(0, window.kernel[axis] - 1));
    geometry.input.push_back(window.span(axis) + random.between(0, axis == rank - 1 ? most_extra : 3));
  }
  return geometry;
}

}  // namespace sprat::test
