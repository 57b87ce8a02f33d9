// The leaves of matrix products.
#pragma once

#include <array>

#include "backends/cpu/cpu.hpp"
#include "backends/cpu/simd/finish.hpp"

namespace sprat::cpu {

// Rows of the left operand, read where they lie. Each is `segments` runs of `depth` floats: one for a plain matrix,
// one for each tap of a convolution.
struct RowTable {
  const float* const* starts;  // [segments][rows]
  int64_t rows;
  int64_t segments;
  int64_t depth;
  int64_t skip = 0;  // Floats to pass over at each start.
};

// Rows times one panel of the right operand, or times a stretch of its depth.
struct Strip {
  RowTable left;
  const float* panel;
  int64_t columns;
  const float* earlier_sums;  // Null, or [rows][the panel's width].
  Finish finish;
};

// For each tile of rows, a list of the positions in a stretch at which any of the rows is not zero.
struct Lists {
  int32_t* offsets;  // Of the matching row in a panel's stretch, in floats.
  float* values;     // [rows of a tile][entries]
  int64_t values_pitch;
  int32_t* ends;  // One for each tile. The entry before the first says where that begins.
};

// Listed rows times one stretch of a few whole panels.
struct SparseStrip {
  Lists left;
  int64_t rows;
  const float* panel;
  int64_t panel_pitch;
  int64_t stretch_floats;  // Of one panel.
  // Each is null, or [rows, in whole tiles][the panels' width]. With the second, `finish` is not used.
  const float* earlier_sums;
  float* unfinished_sums;
  Finish finish;
};

struct GemmLeaves {
  static constexpr int max_panel_vectors = 4;
  static constexpr int64_t max_panel_floats = int64_t{max_panel_vectors} * 16;  // With any instruction set.
  static constexpr int max_sparse_vectors = 12;
  static constexpr int max_sparse_rows = 2;

  // By the number of panels, less 1. Null from where the registers cannot hold such a tile.
  using SparseLeaves = std::array<void (*)(const SparseStrip&), max_sparse_vectors / 2>;

  // For panels of one width.
  struct Width {
    int tile_rows = 0;  // 0 if the registers cannot hold such a tile.
    void (*multiply)(const Strip&) = nullptr;
    std::array<SparseLeaves, max_sparse_rows> multiply_sparse{};  // By the rows of a tile, less 1.
  };

  int lanes = 0;
  // By the number of vectors, less 1.
  std::array<Width, max_panel_vectors> widths;
  // By the rows of a tile, less 1.
  std::array<void (*)(const RowTable&, int32_t panel_width, const Lists&), max_sparse_rows> list{};

  const Width& of_width(int64_t floats) const { return widths[floats / lanes - 1]; }
};

const GemmLeaves& gemm_leaves(Isa isa);

}  // namespace sprat::cpu
