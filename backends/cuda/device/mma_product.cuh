// A product on the tensor cores, with any epilogue. Tiles of both factors stream through stages in shared memory.
#pragma once

#include "backends/cuda/device/fragments.cuh"
#include "backends/cuda/device/product.cuh"

namespace sprat::cuda {

// A block's tile, the part of it that one warp holds, and among how many warps the depth of each stage is split.
template <int Rows, int Columns, int Depth, int WarpRows, int WarpColumns, int Splits, int Stages>
struct MmaTiling {
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
  static constexpr int depth = Depth;
  static constexpr int warp_rows = WarpRows;
  static constexpr int warp_columns = WarpColumns;
  static constexpr int splits = Splits;
  static constexpr int stages = Stages;
  static constexpr int threads = Rows / WarpRows * (Columns / WarpColumns) * Splits * warp_size;
  static constexpr int sums_pitch = Columns + 8;
};

// This thread's share of bringing a factor's tile into shared memory.
template <class T, class Tiling, int Rows, class Source>
class TileLoader {
 public:
  using Tile = SharedTile<T, Tiling::depth>;

  SPRAT_DEVICE explicit TileLoader(const Source& source) : source_(source) {
    SPRAT_UNROLL for (int i = 0; i < own_rows; ++i) rows_[i] = source.row(row(i));
  }

  SPRAT_DEVICE void fetch(const Tile& tile, int depth) const {
    if constexpr (Source::aligned && is_same<typename Source::Element, T>) {
      const auto tap = source_.tap(depth + chunk(0) * chunk_size);
      SPRAT_UNROLL for (int i = 0; i < own_rows; ++i) {
        const auto spot = source_.spot(rows_[i], tap);
        copy16_async(tile.chunk(row(i), chunk(0)), spot.address, spot.inside);
      }
    } else {
      gather(tile, depth);
    }
  }

 private:
  // Neighbouring threads take neighbouring chunks if those are vectors. If not, neighbouring rows are likelier to be.
  static constexpr int across = Source::aligned ? Tile::chunks : Tiling::threads / Rows;
  static constexpr int down = Tiling::threads / across;
  static constexpr int own_rows = Rows / down;
  static constexpr int own_chunks = Tile::chunks / across;
  static_assert(across >= 1 && across <= Tile::chunks && down <= Rows);

  static SPRAT_DEVICE int row(int i) {
    return (Source::aligned ? threadIdx.x / across : threadIdx.x % down) + i * down;
  }
  static SPRAT_DEVICE int chunk(int j) {
    return (Source::aligned ? threadIdx.x % across : threadIdx.x / down) + j * across;
  }

  // Through registers. All the loads are under way before the first is used.
  SPRAT_DEVICE void gather(const Tile& tile, int depth) const {
    Loaded<typename Source::Element, chunk_size> given[own_chunks][own_rows];
    SPRAT_UNROLL for (int j = 0; j < own_chunks; ++j) {
      const auto tap = source_.tap(depth + chunk(j) * chunk_size);
      SPRAT_UNROLL for (int i = 0; i < own_rows; ++i) given[j][i] = source_.template read<chunk_size>(rows_[i], tap);
    }
    SPRAT_UNROLL for (int j = 0; j < own_chunks; ++j) {
      SPRAT_UNROLL for (int i = 0; i < own_rows; ++i) tile.write(row(i), chunk(j), given[j][i].pack());
    }
  }

  Source source_;
  typename Source::Row rows_[own_rows];
};

// One warp's part of the tile, summed over its part of the depth.
template <class T, class Tiling>
class WarpSums {
 public:
  using Tile = SharedTile<T, Tiling::depth>;

  SPRAT_DEVICE void add_product(const Tile& left, const Tile& right) {
    constexpr int share = Tiling::depth / Tiling::splits;
    SPRAT_UNROLL for (int k = 0; k < share; k += fragment_side) {
      unsigned a[down][4];
      SPRAT_UNROLL for (int i = 0; i < down; ++i) left.load(a[i], row() + i * fragment_side, split() * share + k);
      SPRAT_UNROLL for (int j = 0; j < across; ++j) {
        unsigned b[4];
        right.load(b, column() + j * fragment_side, split() * share + k);
        SPRAT_UNROLL for (int i = 0; i < down; ++i) sums_[i][j].template add_product<T>(a[i], b);
      }
    }
  }

  // To [splits, rows, pitch].
  SPRAT_DEVICE void write(float* sums) const {
    constexpr int pitch = Tiling::sums_pitch;
    float* corner = sums + (split() * Tiling::rows + row()) * pitch + column();
    SPRAT_UNROLL for (int i = 0; i < down; ++i) {
      SPRAT_UNROLL for (int j = 0; j < across; ++j) sums_[i][j].write(corner + (i * pitch + j) * fragment_side, pitch);
    }
  }

 private:
  static constexpr int down = Tiling::warp_rows / fragment_side;
  static constexpr int across = Tiling::warp_columns / fragment_side;
  static constexpr int warps_down = Tiling::rows / Tiling::warp_rows;
  static constexpr int warps_across = Tiling::columns / Tiling::warp_columns;

  static SPRAT_DEVICE int column() { return threadIdx.x / warp_size % warps_across * Tiling::warp_columns; }
  static SPRAT_DEVICE int row() { return threadIdx.x / warp_size / warps_across % warps_down * Tiling::warp_rows; }
  static SPRAT_DEVICE int split() { return threadIdx.x / warp_size / warps_across / warps_down % Tiling::splits; }

  FragmentSums sums_[down][across]{};
};

// Adds the splits in a fixed order, and hands the results over N at a time, along rows.
template <class Tiling, int N, class Finish>
SPRAT_DEVICE void finish_tile(const ProductTile<Tiling::rows, Tiling::columns>& tile, const float* sums) {
  constexpr int vectors_a_row = Tiling::columns / N;
  _Pragma("unroll 2") for (unsigned at = threadIdx.x; at < Tiling::rows * vectors_a_row; at += Tiling::threads) {
    const int row = at / vectors_a_row;
    const int column = at % vectors_a_row * N;
    float values[N];
    SPRAT_UNROLL for (int split = 0; split < Tiling::splits; ++split) {
      const float* from = sums + (split * Tiling::rows + row) * Tiling::sums_pitch + column;
      const auto part = *reinterpret_cast<const Pack<float, N>*>(from);
      SPRAT_UNROLL for (int i = 0; i < N; ++i) values[i] = split == 0 ? part.values[i] : values[i] + part.values[i];
    }
    tile.template finish<Finish>(row, column, values);
  }
}

// A product with fewer steps than stages needs shared memory only for its steps.
template <class T, class Tiling, class Left, class Right, int N, class Finish>
SPRAT_DEVICE void mma_product(const ProductArguments& arguments) {
  using Tile = SharedTile<T, Tiling::depth>;
  const ProductTile<Tiling::rows, Tiling::columns> tile(arguments);
  const TileLoader<T, Tiling, Tiling::rows, Left> left(tile.template left<Left>());
  const TileLoader<T, Tiling, Tiling::columns, Right> right(tile.template right<Right>());
  const auto stage = [](unsigned step, int row) {
    const int rows_before = step % Tiling::stages * (Tiling::rows + Tiling::columns) + row;
    return Tile{static_cast<T*>(shared_memory()) + rows_before * Tiling::depth};
  };
  const int steps = (arguments.depth + Tiling::depth - 1) / Tiling::depth;
  const auto fetch = [&](int step) {
    if (step < steps) {
      right.fetch(stage(step, Tiling::rows), step * Tiling::depth);
      left.fetch(stage(step, 0), step * Tiling::depth);
    }
    commit_copies();
  };

  WarpSums<T, Tiling> sums;
  _Pragma("unroll 1") for (int step = 0; step < Tiling::stages - 1; ++step) fetch(step);
  _Pragma("unroll 1") for (int step = 0; step < steps; ++step) {
    await_copies<Tiling::stages - 2>();
    __syncthreads();  // This step has arrived, and the last one's stage is free.
    fetch(step + Tiling::stages - 1);
    sums.add_product(stage(step, 0), stage(step, Tiling::rows));
  }
  await_copies<0>();
  __syncthreads();
  sums.write(static_cast<float*>(shared_memory()));
  __syncthreads();
  finish_tile<Tiling, N, Finish>(tile, static_cast<const float*>(shared_memory()));
}

}  // namespace sprat::cuda
