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

// The left operand without its zeros: for each stretch of the depth and then each row, a list of entries.
struct Entries {
  float* values;
  int32_t* offsets;  // Of the matching row in a panel's stretch, in floats.
  int32_t* ends;     // One for each list.
};

// Listed rows times one stretch of a few whole panels.
struct SparseStrip {
  static constexpr int64_t few_rows = 4;  // Fewer cannot spread the fetching of a stretch over the one before.
  Entries left;                           // `ends` points at the stretch's first list, and has an entry before it.
  int64_t rows;
  const float* panel;
  int64_t panel_pitch;
  int64_t stretch_floats;  // Of one panel.
  const float* earlier_sums;
  Finish finish;
};

struct GemmLeaves {
  static constexpr int max_panel_vectors = 4;
  static constexpr int max_sparse_vectors = 12;

  // For panels of one width.
  struct Width {
    int tile_rows = 0;  // 0 if the registers cannot hold such a tile.
    void (*multiply)(const Strip&) = nullptr;
    // By the number of panels, less 1.
    std::array<void (*)(const SparseStrip&), max_sparse_vectors / 2> multiply_sparse{};
  };

  int lanes = 0;
  std::array<Width, max_panel_vectors> widths;  // By the number of vectors, less 1.
  // Lists the rows of a table of one segment. `entries.ends[-1]` says where to go on.
  void (*list_entries)(const RowTable& left, int32_t panel_width, const Entries& entries) = nullptr;

  const Width& of_width(int64_t floats) const { return widths[floats / lanes - 1]; }
};

const GemmLeaves& gemm_leaves(Isa isa);

}  // namespace sprat::cpu
