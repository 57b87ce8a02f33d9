// The leaves that read weights of 4, 8 or 16 bits.
#pragma once

#include <array>
#include <cstddef>

#include "backends/cpu/simd/gemm.hpp"

namespace sprat::cpu {

// A fractional zero point costs one more subtraction for each weight.
enum class Coding : uint8_t { nibbles, bytes, fractional_nibbles, fractional_bytes, f16, bf16 };

// A ribbon holds one vector's width of columns, as blocks along the depth. A block of codes is a vector of scales,
// perhaps one of zero points, and vectors of 32-bit words. A word has the next unsigned codes of its column, the first
// lowest; a block's last word may have spare ones. A block of 16-bit floats is only [depth][lanes].
struct Ribbon {
  const std::byte* data = nullptr;
  int64_t depth = 0;
  int64_t block_depth = 0;
  int64_t block_bytes = 0;  // The last block has only what it needs.
  bool has_zero_points = false;
  float zero_point = 0;  // Of all, if the blocks have none.
};

struct NarrowLeaves {
  static constexpr int max_rows = 4;

  struct Coded {
    // By the number of rows, less 1. The finish is at the first of the rows and of the ribbon's columns.
    std::array<void (*)(const float* const* rows, const Ribbon&, const Finish&, int64_t columns), max_rows> multiply;
    // Writes [depth][lanes] floats, and meanwhile fetches what lies `ahead` bytes further on.
    void (*widen)(const Ribbon&, float* target, int64_t pitch, int64_t ahead);
  };

  std::array<Coded, 6> codings;

  const Coded& of(Coding coding) const { return codings[static_cast<size_t>(coding)]; }
};

const NarrowLeaves& narrow_leaves(Isa isa);

}  // namespace sprat::cpu
