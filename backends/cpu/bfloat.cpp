#include "backends/cpu/bfloat.hpp"

#include <bit>

#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/bfloat.hpp"

namespace sprat::cpu {
namespace {

Panels as_floats(Panels pairs) {
  pairs.depth = pairs.stored(pairs.depth);
  pairs.is_bfloat = false;
  return pairs;
}

float even_of(float pair) { return std::bit_cast<float>(std::bit_cast<uint32_t>(pair) << 16); }

}  // namespace

void fill_bfloats(const Panels& panels, int64_t index, Interval rows, const std::byte* source, int64_t row_stride,
                  int64_t column_stride) {
  constexpr int64_t tile_rows = 32;
  alignas(64) std::array<float, tile_rows * GemmLeaves::max_panel_floats> room;  // NOLINT(*-member-init)
  const int64_t width = panels.width_of(index);
  const Interval columns = panels.columns_of({index, index + 1});
  const Panels tile{room.data(), tile_rows, columns.size(), width, panels.lanes};
  for (int64_t first = rows.begin / 2 * 2; first < rows.end; first += tile_rows) {
    float* pairs = panels.panel(index) + first / 2 * width;
    const Interval given{std::max(first, rows.begin) - first, std::min(tile_rows, rows.end - first)};
    const int64_t offset = (first + given.begin - rows.begin) * row_stride + columns.begin * column_stride;
    tile.fill(given, {0, 1}, source + offset * int64_t{sizeof(float)}, row_stride, column_stride);
    if (given.begin > 0) std::transform(pairs, pairs + width, tile.data, even_of);
    if (given.end % 2 != 0) std::fill_n(tile.data + given.end * width, width, 0.0F);
    for (int64_t row = 0; row < given.end; row += 2) {
      bfloat_leaves().pair_rows(tile.data + row * width, tile.data + (row + 1) * width, pairs + row / 2 * width, width);
    }
  }
}

int64_t rounded_pitch(const Panels& right) {
  constexpr int64_t line = 16;  // Rows an odd number of cache lines apart spread over all of the cache's sets.
  return (divide_up(right.stored(right.depth) + BfloatLeaves::row_slack, line) | 1) * line;
}

size_t bfloat_scratch_bytes(const Panels& right, int64_t rows) {
  return Scratch::bytes_for<float>(rows * rounded_pitch(right)) + Scratch::bytes_for<float*>(rows) +
         multiply_scratch_bytes(as_floats(right), rows);
}

void multiply_bfloats(const Cpu& cpu, const RowTable& left, const Panels& right, Interval panels, const Finish& finish,
                      std::byte* scratch) {
  const int64_t pitch = rounded_pitch(right);
  Scratch memory(scratch);
  auto* pairs = memory.take<float>(left.rows * pitch);
  bfloat_leaves().round_rows(left, pairs, pitch);
  const RowTable rows =
      rows_of(pairs, pitch, left.rows, right.stored(right.depth), memory.take<const float*>(left.rows));
  Cpu on_pairs = cpu;
  on_pairs.gemm = &bfloat_gemm_leaves();
  multiply(on_pairs, rows, as_floats(right), panels, finish, memory.rest());
}

}  // namespace sprat::cpu
