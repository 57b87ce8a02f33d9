// A thread pools one bin of a region for N adjacent channels. A bad region gives zeros.
#pragma once

#include "backends/cuda/device/regions.hpp"
#include "backends/cuda/device/walk.cuh"

namespace sprat::cuda {

enum class BinFold { sum, max, count };

// `plane` is the offset of the first pixel.
template <class Source, int N, BinFold Fold, class Bin>
SPRAT_DEVICE Pack<float, N> fold_bin(const RegionArguments& arguments, const Bin& bin, int plane) {
  if constexpr (Fold == BinFold::count) {
    return repeated<N>(static_cast<float>(bin.down.reading() * bin.across.reading()));
  } else {
    Pack<float, N> results = repeated<N>(0.0F);
    bool is_first = true;
    bin.down.for_each([&](int y, float y_weight) {
      bin.across.for_each([&](int x, float x_weight) {
        const int offset = plane + y * arguments.row_pitch + x * arguments.column_pitch;
        const auto found = read_vector<Source, N>(arguments.source, offset);
        SPRAT_UNROLL for (int i = 0; i < N; ++i) {
          const float term = y_weight * x_weight * widen(found[i]);
          float& result = results.values[i];
          result = Fold == BinFold::max && !is_first ? function::max(result, term) : result + term;
        }
        is_first = false;
      });
    });
    return results;
  }
}

template <class Region, class Source, class Coordinate, class Shift, class Target, int N, BinFold Fold>
SPRAT_DEVICE void pool_regions(const RegionArguments& arguments) {
  if (thread_number() >= arguments.walk.passes) return;
  const Offsets<5> at = offsets_at(arguments.walk, thread_number());
  const int region = at.of[2];
  const i64 image = read_global(static_cast<const i64*>(arguments.images) + region);
  bool is_valid = image >= 0 && image < arguments.batch;
  const auto* given = static_cast<const Coordinate*>(arguments.regions) + region * arguments.region_pitch;
  float coordinates[Region::coordinates];
  SPRAT_UNROLL for (int i = 0; i < Region::coordinates; ++i) {
    coordinates[i] = load(given + i * arguments.coordinate_step);
    is_valid = is_valid && (!arguments.finite_only || fabsf(coordinates[i]) < infinity());
  }
  Pack<float, N> results = repeated<N>(0.0F);
  if (is_valid) {
    const int table = region * 2 * arguments.rules.parts * arguments.rules.parts;
    const auto shifts = [&](int i) { return load(static_cast<const Shift*>(arguments.shifts) + table + i); };
    const auto bin = Region{arguments.rules, coordinates}.bin(at.of[3], at.of[4], shifts);
    results = fold_bin<Source, N, Fold>(arguments, bin, static_cast<int>(image) * arguments.image_pitch + at.of[1]);
  } else {
    report(arguments.fault);
  }
  write_vector<Target>(arguments.target, at.of[0], results.values);
}

}  // namespace sprat::cuda
