// The leaves of paired products: a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1.
//
// The last two terms belong to a row and a column alone, so this trades a multiplication for two additions. At each
// step one vector of a panel is multiplied plainly and the others as pairs, which keeps multipliers and adders both
// busy. A vector's pairs alternate in sign, so that the extra terms of positive inputs cancel and do not pile up.
#pragma once

#include "backends/cpu/simd/gemm.hpp"
#include "backends/executor.hpp"

namespace sprat::cpu {

// The depth of a segment must be a multiple of this.
constexpr int64_t paired_chunk = 8;

// What is known of the right operand over one stretch of the depth.
struct PairedStretch {
  Interval depth;
  const float* loudness;  // For each position: the weights' root mean square there, relative to the typical.
  float energy;           // The sum of the squares of `loudness`.
  float typical_square;   // The mean square of a weight.
};

// What packing found of each row of a tile.
struct PairedTile {
  static constexpr int most_rows = 8;
  using PerRow = std::array<float, most_rows>;

  uint32_t unsafe_among(int rows) const { return unsafe_rows & ((1U << rows) - 1); }

  std::array<PerRow, 2> terms;  // For the first vector and for the others, the signed sum of a0 a1.
  PerRow unscales;              // Each undoes the power of two that gave its row the weights' magnitude.
  uint32_t unsafe_rows;         // A bit for each that must be multiplied plainly.
};

// Rows cut into tiles. The last tiles are a row short, as far as that spares the very last from having gaps.
struct PairedTiling {
  PairedTiling(int64_t rows, int64_t tile_rows)
      : rows(rows),
        tile_rows(tile_rows),
        count(divide_up(rows, tile_rows)),
        full(std::max<int64_t>(0, rows - count * (tile_rows - 1))) {}

  int64_t first_row(int64_t tile) const { return tile * (tile_rows - 1) + std::min(tile, full); }

  int64_t rows;
  int64_t tile_rows;
  int64_t count;
  int64_t full;
};

// Packed rows times one stretch of one panel, which is two vectors wide or more.
struct PairedStrip {
  const float* tiles;  // [tiles][depth / chunk][tile rows][chunk]
  const PairedTile* notes;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  const float* panel;
  const float* column_terms;
  const float* next_panel;  // To fetch meanwhile.
  Finish finish;
};

struct PairedLeaves {
  int tile_rows;
  int most_vectors;  // Of a panel.
  void (*multiply)(const PairedStrip&);
};

struct PairedPackers {
  // For each column of `depth` rows of a panel, `width` floats each.
  void (*sum_squares)(const float* panel, int64_t depth, int64_t width, float* sums);
  void (*scale_columns)(float* panel, int64_t depth, int64_t width, const float* factors);
  // The signed sum of b0 b1 for each column.
  void (*column_terms)(const float* panel, int64_t depth, int64_t width, float* terms);

  void (*pack_rows)(const RowTable& left, const PairedStretch& stretch, float* tiles, PairedTile* notes);
};

const PairedLeaves& paired_leaves(Isa isa);
const PairedPackers& paired_packers(Isa isa);

}  // namespace sprat::cpu
