// What the kernels that multiply matrices share: where their factors' elements lie, and where their results go.
#pragma once

#include "backends/cuda/device/epilogue.cuh"
#include "backends/cuda/device/product.hpp"
#include "backends/cuda/device/walk.cuh"

namespace sprat::cuda {

// Finds the elements of a factor. What depends on the row alone, or on the depth alone, is worked out once.
// `Aligned` says that as many channels as the kernel reads at once are one aligned vector.
// `Transposed` windows are those of a transposed convolution, in which only some taps meet an input.
template <class T, bool Aligned, int Axes = 0, bool Transposed = false>
class Reader {
 public:
  using Element = T;
  static constexpr bool aligned = Aligned;

  // Unsigned, because sums may wrap around for positions that lie in the pads.
  struct Row {
    unsigned offset;
    unsigned along[Axes > 0 ? Axes : 1];
  };
  struct Tap : Row {
    int channels;  // How many are left from here on.
  };
  struct Spot {
    const T* address;
    bool inside;
  };

  SPRAT_DEVICE Reader(const ProductArguments& arguments, const Factor& factor, int offset, int first_row, int rows)
      : arguments_(arguments), factor_(factor), offset_(offset), first_row_(first_row), rows_(rows) {}

  // Counted from the first row of the tile. One that sticks out repeats the last row, so that loads need no test.
  SPRAT_DEVICE Row row(int index) const {
    index = min(first_row_ + index, rows_ - 1);
    Row row{static_cast<unsigned>(offset_), {}};
    SPRAT_UNROLL for (int i = 0; i < Axes; ++i) {
      const WindowAxis& axis = arguments_.window[i];
      const Division at = divide(index, axis.positions);
      const unsigned position = at.remainder;
      index = at.quotient;
      row.along[i] = Transposed ? position + axis.pad : position * axis.stride.value - axis.pad;
      if constexpr (!Transposed) row.offset += row.along[i] * axis.pitch;
    }
    row.offset += index * factor_.pitch;
    return row;
  }

  SPRAT_DEVICE Tap tap(int depth) const {
    const Division in_run = divide(depth, arguments_.run);
    unsigned index = in_run.quotient;
    Tap tap{};
    tap.channels = depth < arguments_.depth ? factor_.channels - in_run.remainder : 0;
    tap.offset = static_cast<unsigned>(in_run.remainder) * factor_.step;
    if constexpr (Axes == 0) tap.offset += index * factor_.tap_pitch;
    SPRAT_UNROLL for (int i = 0; i < Axes; ++i) {
      const WindowAxis& axis = arguments_.window[i];
      const Division at = divide(index, axis.taps);
      index = at.quotient;
      tap.along[i] = static_cast<unsigned>(at.remainder) * axis.dilation;
      if constexpr (!Transposed) tap.offset += tap.along[i] * axis.pitch;
    }
    return tap;
  }

  SPRAT_DEVICE Spot spot(const Row& row, const Tap& tap) const {
    unsigned offset = row.offset + tap.offset;
    bool inside = tap.channels > 0;
    SPRAT_UNROLL for (int i = 0; i < Axes; ++i) {
      const WindowAxis& axis = arguments_.window[i];
      if constexpr (Transposed) {
        const int spread = static_cast<int>(row.along[i] - tap.along[i]);
        const Division source = divide(spread < 0 ? 0 : spread, axis.stride);
        inside &= spread >= 0 && source.remainder == 0 && source.quotient < axis.size;
        offset += static_cast<unsigned>(source.quotient) * axis.pitch;
      } else {
        inside &= row.along[i] + tap.along[i] < static_cast<unsigned>(axis.size);
      }
    }
    return {static_cast<const T*>(factor_.data) + (inside ? static_cast<int>(offset) : 0), inside};
  }

  template <int N>
  SPRAT_DEVICE Loaded<T, N> read(const Row& row, const Tap& tap) const {
    const Spot at = spot(row, tap);
    if constexpr (Aligned) {
      return at.inside ? read_vector<T, N>(at.address, 0) : Loaded<T, N>{};
    } else {
      Pack<T, N> pack{};
      SPRAT_UNROLL for (int i = 0; i < N; ++i) {
        if (at.inside && i < tap.channels) pack.values[i] = read_global(at.address + i * factor_.step);
      }
      return {as_words(pack)};
    }
  }

 private:
  const ProductArguments& arguments_;
  const Factor& factor_;
  int offset_;
  int first_row_;
  int rows_;
};

// This block's part of the product. Neighbouring blocks share rows, which they then find in the cache.
template <int Rows, int Columns>
class ProductTile {
 public:
  SPRAT_DEVICE explicit ProductTile(const ProductArguments& arguments) : arguments_(arguments) {
    const Division across = divide(blockIdx.x, arguments.column_tiles);
    const Division down = divide(across.quotient, arguments.row_tiles);
    column_ = across.remainder * Columns;
    row_ = down.remainder * Rows;
    offsets_ = offsets_at(arguments.batches, down.quotient);
  }

  template <class Left>
  SPRAT_DEVICE Left left() const {
    return {arguments_, arguments_.left, offsets_.of[0], row_, arguments_.rows};
  }
  template <class Right>
  SPRAT_DEVICE Right right() const {
    return {arguments_, arguments_.right, offsets_.of[1], column_, arguments_.columns};
  }

  // The row and column count from the tile's corner. Results beyond the product's edges are dropped.
  template <class Finish, int N>
  SPRAT_DEVICE void finish(int row, int column, float (&sums)[N]) const {
    if (row_ + row >= arguments_.rows || column_ + column >= arguments_.columns) return;
    const Division at = divide(row_ + row, arguments_.line);
    const int output_row = offsets_.of[2] + at.quotient * arguments_.line_rows + at.remainder * arguments_.row_step;
    Finish::store(arguments_.epilogue, output_row, offsets_.of[3] + column_ + column, sums);
  }

 private:
  const ProductArguments& arguments_;
  int row_;
  int column_;
  Offsets<4> offsets_;
};

}  // namespace sprat::cuda
