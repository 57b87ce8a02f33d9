// A product of a few rows, whose time is that of reading the weights. Each warp streams one column, N elements a lane.
#pragma once

#include "backends/cuda/device/product.cuh"

namespace sprat::cuda {

template <int Rows, int Loads, int N, class Left, class Right, int /*Stored*/, class Finish>
SPRAT_DEVICE void thin_product(const ProductArguments& arguments) {
  constexpr int warps = 4;
  const int lane = threadIdx.x % warp_size;
  const int column = threadIdx.x / warp_size;
  const ProductTile<Rows, warps> tile(arguments);
  const Left left = tile.template left<Left>();
  const Right right = tile.template right<Right>();
  const auto weights_row = right.row(column);
  typename Left::Row rows[Rows];
  SPRAT_UNROLL for (int row = 0; row < Rows; ++row) rows[row] = left.row(row);

  float sums[Rows]{};
  for (int start = lane * N; start < arguments.depth; start += Loads * warp_size * N) {
    // All the loads are under way before the first is used.
    Loaded<typename Right::Element, N> weights[Loads];
    Loaded<typename Left::Element, N> inputs[Loads][Rows];
    SPRAT_UNROLL for (int i = 0; i < Loads; ++i) {
      const int depth = start + i * warp_size * N;
      weights[i] = right.template read<N>(weights_row, right.tap(depth));
      const auto tap = left.tap(depth);
      SPRAT_UNROLL for (int row = 0; row < Rows; ++row) inputs[i][row] = left.template read<N>(rows[row], tap);
    }
    SPRAT_UNROLL for (int i = 0; i < Loads; ++i) {
      SPRAT_UNROLL for (int row = 0; row < Rows; ++row) {
        SPRAT_UNROLL for (int k = 0; k < N; ++k) sums[row] += widen(inputs[i][row][k]) * widen(weights[i][k]);
      }
    }
  }

  float own[1]{};
  SPRAT_UNROLL for (int row = 0; row < Rows; ++row) {
    const float sum = join_threads<warp_size>(sums[row], [](float a, float b) { return a + b; });
    if (lane == row) own[0] = sum;
  }
  if (lane < Rows) tile.template finish<Finish>(lane, column, own);
}

}  // namespace sprat::cuda
