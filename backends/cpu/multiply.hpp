// One thread's matrix product: rows read in place, times packed panels.
#pragma once

#include "backends/cpu/panels.hpp"
#include "backends/cpu/simd/gemm.hpp"

namespace sprat::cpu {

// Blocks of a multiple of this many rows waste nothing.
int64_t tile_rows(const Cpu& cpu, const Panels& right);

// The scratch memory that `multiply` needs for up to this many rows.
size_t multiply_scratch_bytes(const Panels& right, int64_t rows);

// Computes the columns of these panels; `finish` is at column 0. Where enough of the left operand is zero, it skips the
// zeros, which changes no bit of the result.
void multiply(const Cpu& cpu, const RowTable& left, const Panels& right, Interval panels, Finish finish,
              std::byte* scratch);

// The same for operands that hold integers from -255 to 255. The target gets their exact sums as int32, and the rest
// of `finish` is not used.
void multiply_integers(const Cpu& cpu, const RowTable& left, const Panels& right, Interval panels, Finish finish,
                       std::byte* scratch);

// The same bits, for a plain matrix and plain weights of one shape that stay in the cache. A row or two take several
// panels at once, as one would leave them waiting on the multipliers' latency.
class NearMultiplier {
 public:
  NearMultiplier(const Cpu& cpu, const Panels& shape);

  static size_t scratch_bytes(const Panels& shape, int64_t rows);
  void multiply(const float* left, int64_t pitch, int64_t rows, const Panels& right, Interval panels,
                const Finish& finish, std::byte* scratch) const;

 private:
  const Cpu& cpu_;
  std::vector<int32_t> offsets_;  // The sparse leaves have the wide tiles, and get a list of every position.
};

// The table of a plain matrix, kept in `starts`.
inline RowTable rows_of(const float* matrix, int64_t pitch, int64_t rows, int64_t depth, const float** starts) {
  for (int64_t row = 0; row < rows; ++row) starts[row] = matrix + row * pitch;
  return {starts, rows, 1, depth};
}

}  // namespace sprat::cpu
