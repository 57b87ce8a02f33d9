// The leaves that pool the bins of a region, with vectors across channels.
#pragma once

#include <span>

#include "backends/cpu/cpu.hpp"

namespace sprat::cpu {

struct BinTap {
  int64_t offset;
  float weight;
};

// A pixel lies at the sum of the offsets of a row and a column, and its weight is the product of theirs.
struct BinTaps {
  int64_t offset;
  std::span<const BinTap> rows;
  std::span<const BinTap> columns;
};

// Writes a row of `channels` floats for each bin. One without taps gets zeros.
struct BinPooling {
  std::span<const BinTaps> bins;
  const float* from;
  int64_t channel_step;  // Only 1 is fast.
  int64_t channels;
  float* to;
  int64_t to_pitch;
};

struct RegionLeaves {
  void (*sum)(const BinPooling&);
  void (*max)(const BinPooling&);
  int64_t block;  // The channels that one pass over the bins takes.
};

const RegionLeaves& region_leaves(Isa isa);

}  // namespace sprat::cpu
