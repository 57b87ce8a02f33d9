// The weights of a NarrowMatMul, packed into ribbons: see simd/narrow.hpp.
#pragma once

#include "backends/cpu/kernel.hpp"
#include "backends/cpu/simd/narrow.hpp"
#include "ops/quantized/narrow.hpp"

namespace sprat::cpu {

// One ribbon follows another. The last has zeros in its spare lanes.
struct Ribbons {
  Ribbon first;
  Coding coding = Coding::nibbles;
  int64_t columns = 0;
  int64_t lanes = 0;
  int64_t bytes_each = 0;
  const Packing* packing = nullptr;

  int64_t count() const { return divide_up(columns, lanes); }

  // A stretch of a ribbon's depth, which starts where a block does.
  Ribbon part(int64_t index, Interval depth) const {
    Ribbon own = first;
    own.data += index * bytes_each + depth.begin / first.block_depth * first.block_bytes;
    own.depth = depth.size();
    return own;
  }
};

// `weights` are the operator's inputs after the first: constants, and not empty.
Ribbons pack_ribbons(Device& device, const NarrowMatMul& op, Facts weights);

}  // namespace sprat::cpu
