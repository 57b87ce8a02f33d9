// A product in plain f32 arithmetic, for factors of any type, shape and strides. A block is 16 by 16 threads.
#pragma once

#include "backends/cuda/device/product.cuh"

namespace sprat::cuda {

// A factor's tile on its way from global memory, through registers, to shared memory, where its rows lie side by side.
template <int Side, class Source>
class PlainTile {
 public:
  static constexpr int depth = 1024 / Side;
  static constexpr int pitch = Side + 4;
  static constexpr int floats = depth * pitch;

  SPRAT_DEVICE PlainTile(const Source& source, float* shared) : source_(source), shared_(shared) {
    SPRAT_UNROLL for (int i = 0; i < share; ++i) rows_[i] = source.row(own_row(i));
  }

  SPRAT_DEVICE void fetch(int start) {
    const auto tap = source_.tap(start + threadIdx.x % depth);
    SPRAT_UNROLL for (int i = 0; i < share; ++i) fetched_[i] = source_.template read<1>(rows_[i], tap)[0];
  }
  SPRAT_DEVICE void publish() const {
    SPRAT_UNROLL for (int i = 0; i < share; ++i) shared_[threadIdx.x % depth * pitch + own_row(i)] = widen(fetched_[i]);
  }
  template <int N>
  SPRAT_DEVICE Pack<float, N> rows_at(int k, int row) const {
    return *reinterpret_cast<const Pack<float, N>*>(shared_ + k * pitch + row);
  }

 private:
  static constexpr int share = 4;

  static SPRAT_DEVICE int own_row(int i) { return threadIdx.x / depth + i * (Side / share); }

  Source source_;
  float* shared_;
  typename Source::Row rows_[share];
  typename Source::Element fetched_[share];
};

template <int Side, class Left, class Right, int N, class Finish>
SPRAT_DEVICE void plain_product(const ProductArguments& arguments) {
  constexpr int own = Side / 16;  // Each thread has a square of results.
  constexpr int depth = PlainTile<Side, Left>::depth;
  const int row = threadIdx.x / 16 * own;
  const int column = threadIdx.x % 16 * own;
  const ProductTile<Side, Side> tile(arguments);
  auto* shared = static_cast<float*>(shared_memory());
  PlainTile<Side, Left> left(tile.template left<Left>(), shared);
  PlainTile<Side, Right> right(tile.template right<Right>(), shared + PlainTile<Side, Left>::floats);

  float sums[own][own / N][N]{};
  left.fetch(0);
  right.fetch(0);
  for (int start = 0; start < arguments.depth; start += depth) {
    __syncthreads();
    left.publish();
    right.publish();
    __syncthreads();
    left.fetch(start + depth);
    right.fetch(start + depth);
    SPRAT_UNROLL for (int k = 0; k < depth; ++k) {
      const auto a = left.template rows_at<own>(k, row);
      const auto b = right.template rows_at<own>(k, column);
      SPRAT_UNROLL for (int i = 0; i < own; ++i) {
        SPRAT_UNROLL for (int j = 0; j < own; ++j) sums[i][j / N][j % N] += a.values[i] * b.values[j];
      }
    }
  }
  SPRAT_UNROLL for (int i = 0; i < own; ++i) {
    SPRAT_UNROLL for (int j = 0; j < own / N; ++j) tile.template finish<Finish>(row + i, column + j * N, sums[i][j]);
  }
}

}  // namespace sprat::cuda
