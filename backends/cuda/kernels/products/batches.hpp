// The leading axes along which a kernel repeats its work, and along which its operands may broadcast.
#pragma once

#include "backends/cuda/kernels/loops.hpp"

namespace sprat::cuda {

// The first axes of each view have these extents, or else the size 1.
template <int Views>
Walk<Views> walk_over(const Extents& extents, std::array<Strided, Views> views) {
  for (Strided& view : views) {
    view.extents.resize(extents.size());
    view.strides.resize(extents.size());
    view = view.broadcast_to(extents);
  }
  Walk<Views> walk{};
  Loops(views, all_axes(extents.rank())).describe(walk);
  return walk;
}

// With axes of size 1 in front.
inline View with_rank(const View& view, int rank) {
  Extents extents = view.extents;
  extents.insert(extents.begin(), rank - view.rank(), 1);
  return view.spread_to(extents);
}

}  // namespace sprat::cuda
