// The matrix product's leaves as plain loops, with the sizes that they have under AVX-512.
#include <algorithm>

#include "backends/cpu/simd/gemm.hpp"
#include "tests/backends/harness.hpp"

namespace sprat::test {
namespace {

using namespace cpu;  // NOLINT(google-build-using-namespace)

constexpr int lanes = 16;

void store(float sum, const Finish& finish, int64_t row, int64_t column) {
  const Finish here = finish.at(row, column);
  for (const float* scale : here.scales) {
    if (scale != nullptr) sum *= *scale;
  }
  if (here.bias != nullptr) sum += *here.bias;
  if (here.addend != nullptr) sum += *here.addend;
  if (here.has_low) sum = std::max(sum, here.low);
  *here.target = here.has_high ? std::min(sum, here.high) : sum;
}

template <int64_t Width>
void multiply(const Strip& strip) {
  const RowTable& left = strip.left;
  for (int64_t row = 0; row < left.rows; ++row) {
    for (int64_t column = 0; column < strip.columns; ++column) {
      float sum = strip.earlier_sums != nullptr ? strip.earlier_sums[row * Width + column] : 0;
      const float* weight = strip.panel + column;
      for (int64_t segment = 0; segment < left.segments; ++segment) {
        const float* start = left.starts[segment * left.rows + row] + left.skip;
        for (int64_t k = 0; k < left.depth; ++k, weight += Width) sum += start[k] * *weight;
      }
      store(sum, strip.finish, row, column);
    }
  }
}

void list_entries(const RowTable& left, int32_t panel_width, const Entries& entries) {
  int32_t end = entries.ends[-1];
  for (int64_t row = 0; row < left.rows; ++row) {
    for (int32_t k = 0; k < left.depth; ++k) {
      entries.values[end] = left.starts[row][left.skip + k];
      entries.offsets[end] = k * panel_width;
      if (entries.values[end] != 0) ++end;
    }
    entries.ends[row] = end;
  }
}

template <int64_t Width, int64_t Panels>
void multiply_sparse(const SparseStrip& strip) {
  for (int64_t row = 0; row < strip.rows; ++row) {
    for (int64_t column = 0; column < Panels * Width; ++column) {
      float sum = strip.earlier_sums != nullptr ? strip.earlier_sums[row * Panels * Width + column] : 0;
      const float* weights = strip.panel + column / Width * strip.panel_pitch + column % Width;
      for (int32_t entry = strip.left.ends[row - 1]; entry < strip.left.ends[row]; ++entry) {
        sum += strip.left.values[entry] * weights[strip.left.offsets[entry]];
      }
      store(sum, strip.finish, row, column);
    }
  }
}

template <int64_t Width>
GemmLeaves::Width width_leaves(int tile_rows) {
  return {tile_rows,
          multiply<Width>,
          {multiply_sparse<Width, 1>, multiply_sparse<Width, 2>, multiply_sparse<Width, 3>, multiply_sparse<Width, 4>,
           multiply_sparse<Width, 5>, multiply_sparse<Width, 6>}};
}

}  // namespace

const GemmLeaves& portable_avx512_leaves() {
  static const GemmLeaves leaves{
      lanes, {width_leaves<16>(8), width_leaves<32>(8), width_leaves<48>(8), width_leaves<64>(6)}, list_entries};
  return leaves;
}

}  // namespace sprat::test
