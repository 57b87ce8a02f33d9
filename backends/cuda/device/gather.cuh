// A thread copies N adjacent elements from where an index of `Entries` entries points. A bad index gives zeros.
#pragma once

#include "backends/cuda/device/gather.hpp"
#include "backends/cuda/device/walk.cuh"

namespace sprat::cuda {

template <class Source, class Target, class Index, int N, int Entries>
SPRAT_DEVICE void gather(const GatherArguments& arguments) {
  if (thread_number() >= arguments.walk.passes) return;
  const Offsets<3> at = offsets_at(arguments.walk, thread_number());
  const Index* entries = static_cast<const Index*>(arguments.indices) + at.of[2];
  int offset = at.of[1];
  bool inside = true;
  SPRAT_UNROLL for (int entry = 0; entry < Entries; ++entry) {
    const GatherArguments::Axis axis = arguments.axes[entry];
    const auto index = static_cast<i64>(read_global(entries + entry * arguments.entry_step));
    inside = inside && index >= -axis.size && index < axis.size;
    if (inside) offset += static_cast<int>(index < 0 ? index + axis.size : index) * axis.stride;
  }
  if (!inside) report(arguments.fault);
  const Loaded<Source, N> found = inside ? read_vector<Source, N>(arguments.data, offset) : Loaded<Source, N>{};
  write_vector<Target>(arguments.target, at.of[0], found.pack().values);
}

}  // namespace sprat::cuda
