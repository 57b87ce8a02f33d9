// The leaves that multiply unsigned bytes by signed ones. A word is four bytes, and each lane of a vector sums one.
#pragma once

#include "backends/cpu/simd/depthwise.hpp"
#include "backends/cpu/simd/gemm.hpp"

namespace sprat::cpu {

// One panel of weights: [depth][width] words.
struct BytePanel {
  // The word of each row that an extra row of weights multiplies.
  struct Place {
    uint32_t segment;
    uint32_t word;
  };

  const int32_t* words;
  const int32_t* column_sums;
  // What the panel's own words could not hold.
  int64_t extras;
  const int32_t* extra_words;
  const Place* extra_places;
  // Without VNNI, this many words of a segment are summed in 16 bits, and each extra row alone. Each such run starts
  // from a row of `origins`, which is -128 times its weights. Whatever the input, it then ends within range.
  int64_t run;
  const int16_t* origins;
};

// Some rows of words times a panel.
struct ByteStrip {
  RowTable left;
  int64_t first_row;
  int64_t rows;
  int32_t zero;  // Of the rows' bytes.
  BytePanel panel;
  int32_t* sums;  // [rows][width]
  // Meanwhile it fetches from here on, this many bytes for each word of a tile's depth.
  const char* ahead;
  int64_t ahead_step;
};

// Up to four vectors of channels, along a run of output pixels.
struct ByteDepthwiseRow {
  const uint8_t* const* lines;  // The input's line under each row of the kernel, or null for a pad.
  int64_t rows;
  int64_t channel;
  int64_t channels;
  int64_t pixel_pitch;
  int64_t input_width;
  RowWindow window;
  int64_t width;
  int32_t zero;
  const int32_t* weights;  // For each vector: its columns' sums, then [stacks of rows][taps][lanes].
  int32_t* staged;         // Room for [stacks of rows][the pixels under whole tiles][4 vectors].
  int32_t* sums;           // [width, in whole tiles][the channels' vectors]
};

struct ByteSumLeaves {
  static constexpr int64_t depthwise_tile = 8;

  template <class Work>
  using ByVectors = std::array<void (*)(const Work&), GemmLeaves::max_panel_vectors>;  // Less 1.

  int most_vectors;  // In a panel.
  std::array<int, GemmLeaves::max_panel_vectors> tile_rows;
  ByVectors<ByteStrip> multiply;
  ByVectors<ByteStrip> multiply_with_vnni;
  // A word of weights holds two rows as int16, or with VNNI four as bytes.
  ByVectors<ByteDepthwiseRow> depthwise;
  ByVectors<ByteDepthwiseRow> depthwise_with_vnni;
};

const ByteSumLeaves& byte_sum_leaves(Isa isa);

}  // namespace sprat::cpu
