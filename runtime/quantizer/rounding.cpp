#include "runtime/quantizer/rounding.hpp"

#include <cmath>

#include "runtime/quantizer/ranges.hpp"

namespace sprat::quantizer {
namespace {

constexpr int largest_nibble = 15;

// With 16 levels, clipping a block's extremes often costs less than the coarser steps that would reach them.
Grid best_grid(std::span<const float> block) {
  const auto [low, high] = std::ranges::minmax(block);
  Grid best;
  float least_error = INFINITY;
  for (const float share : {1.F, 0.97F, 0.94F, 0.91F, 0.88F, 0.85F, 1.03F}) {
    const Grid grid = Grid::over(low * share, high * share, largest_nibble);
    float error = 0;
    for (const float x : block) {
      const float miss = x - grid.scale * static_cast<float>(grid.code(x, largest_nibble) - grid.zero);
      error += miss * miss;
    }
    if (best.scale == 0 || error < least_error) std::tie(best, least_error) = std::pair(grid, error);
  }
  return best;
}

Tensor zero_bytes(const Extents& extents) { return Tensor::of(extents, std::vector<uint8_t>(count_of(extents))); }

void set_nibble(const Tensor& bytes, int64_t row, int64_t index, int code) {
  bytes.data<uint8_t>()[row * (bytes.count() / bytes.extents()[0]) + index / 2] |= code << (index % 2 * 4);
}

}  // namespace

Tensor RowCodes::transposed_codes() const {
  const int64_t rows = codes.extents()[0];
  const int64_t depth = codes.extents()[1];
  Tensor transposed(Element::i8, {depth, rows});
  auto* next = transposed.data<int8_t>();
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t row = 0; row < rows; ++row) *next++ = codes.data<int8_t>()[row * depth + k];
  }
  return transposed;
}

RowCodes round_rows(const Matrix& matrix, int bits, std::span<const float> least_scales) {
  const auto largest_code = static_cast<float>((1 << (bits - 1)) - 1);
  RowCodes rounded{{Element::i8, {matrix.rows, matrix.depth}}, {Element::f32, {matrix.rows}}};
  for (int64_t row = 0; row < matrix.rows; ++row) {
    float scale = least_scales.empty() ? least_scale : std::max(least_scale, least_scales[row]);
    for (const float x : matrix.row(row)) scale = std::max(scale, std::abs(x) / largest_code);
    rounded.scales.data<float>()[row] = scale;
    std::ranges::transform(matrix.row(row), rounded.codes.data<int8_t>() + row * matrix.depth,
                           [&](float x) { return static_cast<int8_t>(std::rint(x / scale)); });
  }
  return rounded;
}

BlockCodes round_blocks(const Matrix& matrix, int64_t block_size) {
  const int64_t blocks = (matrix.depth + block_size - 1) / block_size;
  BlockCodes rounded{zero_bytes({matrix.rows, blocks, block_size / 2}),
                     {Element::f32, {matrix.rows, blocks}},
                     zero_bytes({matrix.rows, (blocks + 1) / 2})};
  for (int64_t row = 0; row < matrix.rows; ++row) {
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t first = block * block_size;
      const auto weights = matrix.row(row).subspan(first, std::min(block_size, matrix.depth - first));
      const Grid grid = best_grid(weights);
      rounded.scales.data<float>()[row * blocks + block] = grid.scale;
      set_nibble(rounded.zeros, row, block, grid.zero);
      for (int64_t k = 0; k < block_size; ++k) {
        set_nibble(rounded.codes, row, first + k,
                   k < weights.size() ? grid.code(weights[k], largest_nibble) : grid.zero);
      }
    }
  }
  return rounded;
}

}  // namespace sprat::quantizer
