// Products that skip zeros. Two rows at a time list the positions at which either is not zero, and only those
// rows of the weights are read. Neighbouring pixels have most of their zeros in common, so little is lost by sharing a
// list, and each weight that is loaded then serves both. No bit of the result changes.
#pragma once

#include "backends/cpu/panels.hpp"
#include "backends/cpu/simd/gemm.hpp"

namespace sprat::cpu {

// A position below `size` for each index. The steps between them share no factor with common sizes.
inline int64_t scattered(int64_t index, int64_t size) {
  return static_cast<int64_t>((static_cast<uint32_t>(index * 0x9E3779B9) * static_cast<uint64_t>(size)) >> 32);
}

// The share of positions at which a tile of rows is not all zero, from a sample that each round takes elsewhere.
double share_listed(const RowTable& left, int64_t tile_rows, int64_t round = 0);

size_t sparse_scratch_bytes(const Panels& right, int64_t rows);

// Takes whole panels only. Does nothing and returns false unless a sample of the rows shows that it would be faster.
bool multiply_if_sparse(const Cpu& cpu, const RowTable& left, const Panels& right, Interval panels,
                        const Finish& finish, std::byte* scratch);

}  // namespace sprat::cpu
