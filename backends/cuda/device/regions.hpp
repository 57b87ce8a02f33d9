// The arguments of the kernel for the RoI operators.
#pragma once

#include "backends/cuda/device/walk.hpp"
#include "ops/sampling/bins.hpp"

namespace sprat::cuda {

struct RegionArguments {
  void* target;
  const void* source;
  const void* regions;
  const void* images;  // This and the next are dense.
  const void* shifts;
  FaultReport fault;
  geometry::Rules rules;
  bool finite_only;
  int region_pitch;
  int coordinate_step;
  int batch;
  int image_pitch;
  int row_pitch;
  int column_pitch;
  Walk<5, 4> walk;  // Over vectors of the target, the source at the first pixel, the region, and the bin's two indices.
};

}  // namespace sprat::cuda
