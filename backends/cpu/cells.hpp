// Pools over cells, which are sliding windows or the cuts of a fractional pool, and their gradients.
//
// Vectors always hold channels. A tensor whose channels are last is used in place. Of one that is made of planes, a
// band of a few planes at a time is turned into a tile that stays in the cache.
#pragma once

#include <array>

#include "backends/binder.hpp"
#include "backends/cpu/simd/cells.hpp"

namespace sprat::cpu {

class Scratch;

struct CellAxis {
  std::span<const Cell> cells;
  int64_t dilation = 1;
};

// Over the layers, the lines of a layer, and the pixels of a line. An image's layers are single lines, and a signal is
// one layer.
using CellAxes = std::array<CellAxis, 3>;

// The order in which to ask for all operands, if this one is the largest.
Extents order_for_cells(const View& operand);

class CellPooler {
 public:
  // Dense, in the order for cells. `input` or `gradient` is null if the rule has no use for it.
  struct Operands {
    std::optional<View> input;
    std::optional<View> gradient;
    View pooled;

    // One that has the input's extents.
    const View& whole() const { return input ? *input : gradient.value(); }
  };

  // `tallest` is how many layers a cell is expected to reach over. Taller ones only cost time.
  CellPooler(const Cpu& cpu, CellRule rule, Operands operands, int64_t tallest, int64_t most_lines);

  size_t scratch_bytes() const;
  void run(const CellAxes& axes, const Workspace& workspace) const;

 private:
  // Each layer of the input belongs to one band, which writes its gradient, or pools the cells that start in it.
  struct Band {
    Interval owned;
    Interval cells;
    Interval reach;  // Of those cells, and of the owned layers.
  };
  // Where a band's reach and its first cell start.
  struct Memory {
    float* input;
    float* gradient;
    float* pooled;
    int64_t channels;
  };

  Band band_of(std::span<const Cell> cells, Interval owned) const;
  Memory memory_of(const Band& band, int64_t plane, int64_t channels) const;
  void pool_planes(const CellAxes& axes, const Band& band, int64_t first_plane, Scratch scratch) const;
  void pool_band(const CellAxes& axes, const Band& band, const Memory& memory, int64_t pitch, Scratch scratch) const;
  int64_t tile_floats(int64_t layer_pixels) const { return (tile_layers_ * layer_pixels + tile_planes) * tile_planes; }

  const CellLeaves& leaves_;
  CellRule rule_;
  Operands operands_;
  int64_t tallest_;
  int64_t most_lines_;
  int64_t planes_;    // In the whole batch.
  int64_t channels_;  // That are adjacent in memory: 1 for planes.
  std::array<int64_t, 3> sizes_{1, 1, 1};
  int64_t pooled_layers_;
  int64_t layer_pixels_;
  int64_t pooled_layer_pixels_;
  int64_t band_layers_;
  int64_t tile_layers_ = 0;
};

}  // namespace sprat::cpu
