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
  if (here.addend != nullptr) sum += *here.addend;
  if (here.bias != nullptr) sum += *here.bias;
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

template <int64_t Rows>
void list(const RowTable& left, int32_t panel_width, const Lists& lists) {
  int32_t end = lists.ends[-1];
  for (int64_t first = 0; first < left.rows; first += Rows) {
    for (int64_t k = 0; k < left.segments * left.depth; ++k) {
      bool any = false;
      for (int64_t r = 0; r < Rows; ++r) {
        const float* start = left.starts[k / left.depth * left.rows + std::min(first + r, left.rows - 1)];
        const float value = lists.values[r * lists.values_pitch + end] = start[left.skip + k % left.depth];
        any |= value != 0;
      }
      if (any) lists.offsets[end++] = static_cast<int32_t>(k * panel_width);
    }
    lists.ends[first / Rows] = end;
  }
}

template <int64_t Rows, int64_t Width, int64_t Panels>
void multiply_sparse(const SparseStrip& strip) {
  const Lists& left = strip.left;
  for (int64_t row = 0; row < strip.rows; ++row) {
    for (int64_t column = 0; column < Panels * Width; ++column) {
      const int64_t place = row * Panels * Width + column;
      float sum = strip.earlier_sums != nullptr ? strip.earlier_sums[place] : 0;
      const float* weights = strip.panel + column / Width * strip.panel_pitch + column % Width;
      for (int32_t entry = left.ends[row / Rows - 1]; entry < left.ends[row / Rows]; ++entry) {
        sum += left.values[row % Rows * left.values_pitch + entry] * weights[left.offsets[entry]];
      }
      if (strip.unfinished_sums != nullptr) {
        strip.unfinished_sums[place] = sum;
      } else {
        store(sum, strip.finish, row, column);
      }
    }
  }
}

template <int64_t Rows, int64_t Width, int64_t MostVectors>
GemmLeaves::SparseLeaves sparse_leaves() {
  return []<size_t... Fewer>(std::index_sequence<Fewer...> /*panels*/) {
    return GemmLeaves::SparseLeaves{multiply_sparse<Rows, Width, Fewer + 1>...};
  }(std::make_index_sequence<Width == lanes ? 0 : MostVectors * lanes / Width>());
}

template <int64_t Width>
GemmLeaves::Width width_leaves(int tile_rows) {
  return {tile_rows, multiply<Width>, {sparse_leaves<1, Width, 12>(), sparse_leaves<2, Width, 8>()}};
}

}  // namespace

const GemmLeaves& portable_avx512_leaves() {
  static const GemmLeaves leaves{
      lanes, {width_leaves<16>(8), width_leaves<32>(8), width_leaves<48>(8), width_leaves<64>(6)}, {list<1>, list<2>}};
  return leaves;
}

}  // namespace sprat::test
