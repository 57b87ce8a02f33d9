// The leaves of pools over cells, and of their gradients: one row of cells, channels last.
#pragma once

#include <span>

#include "backends/cpu/cpu.hpp"
#include "backends/executor.hpp"

namespace sprat::cpu {

// Where one window lies along one axis of the input.
struct Cell {
  int64_t first = 0;  // Of the taps inside.
  int64_t taps = 0;
  Interval reach;  // Never empty, it holds those taps. Neither end falls from one cell to the next.
};

enum class CellWork : uint8_t {
  // These write the pooled tensor.
  maximum,
  mean,
  find_maximum,  // Gives the int32 number of its pixel, or -1.
  // These read it, and add to the gradient.
  spread_maximum,
  spread_mean,
  spread_norm,
};

struct CellRule {
  CellWork work = CellWork::maximum;
  float divisor = 0;        // Of a mean. With 0, the number of taps.
  int64_t p = 0;            // Of a norm.
  bool partitions = false;  // Each pixel lies in exactly one cell, so a gradient is written, not added to.

  bool spreads() const { return work >= CellWork::spread_maximum; }
};

struct CellRow {
  // One of the input's lines that the cells cover.
  struct Line {
    int64_t offset;  // In `input` and in `gradient`.
    int32_t first_pixel;
    bool is_owned;  // Else its gradient is left to another call.
  };

  CellRule rule;
  std::span<const Cell> cells;
  int64_t dilation = 1;
  std::span<const Line> lines;
  int64_t channels = 0;
  int64_t pitch = 0;  // From one pixel to the next, in all three tensors.
  const float* input = nullptr;
  float* gradient = nullptr;
  float* pooled = nullptr;
  // Later rows will need what lies from this offset on. For each pooled float, `fetched` of those are prefetched.
  int64_t ahead = 0;
  int64_t fetched = 0;
};

// A tile holds the pixels of up to `tile_planes` planes, channels last, and has room for as many pixels more.
constexpr int64_t tile_planes = 16;

struct Planes {
  float* first;
  int64_t count;
  int64_t pitch;
  int64_t pixels;

  // The channels of a tile that they fill. The last plane is repeated, so that vectors are whole.
  int64_t tile_channels() const { return round_up(count, tile_planes / 2); }
};

struct CellLeaves {
  void (*pool_row)(const CellRow& row);
  void (*fill_tile)(const Planes& planes, float* tile);
  void (*empty_tile)(const Planes& planes, float* tile);
};

const CellLeaves& cell_leaves(Isa isa);

}  // namespace sprat::cpu
