// What the attention kernels share. Each warp keeps a running softmax over its share of the keys, and the block then
// merges the shares.
#pragma once

#include "backends/cuda/device/attention.hpp"
#include "backends/cuda/device/walk.cuh"

namespace sprat::cuda {

struct NoMask {};

// The weight of a score. While all scores so far are minus infinity it is 0, and not NaN.
SPRAT_DEVICE float weight_below(float score, float peak) {
  return exp2f((score - (peak == -infinity() ? 0 : peak)) * 1.44269504F);
}

// It passes over a NaN, which spoils the total instead.
SPRAT_DEVICE float higher(float a, float b) { return fmaxf(a, b); }

// What each of `Splits` shares of the keys gave for a tile of the output. It lies in shared memory.
template <int Queries, int Columns, int Splits>
struct AttentionShares {
  static constexpr int queries = Queries;
  static constexpr int pitch = Columns + 8;

  float sums[Splits][Queries][pitch];
  float peaks[Splits][Queries];
  float totals[Splits][Queries];
};

// This block's queries and columns, of one head.
template <int Queries, int Columns>
class AttentionTile {
 public:
  SPRAT_DEVICE explicit AttentionTile(const AttentionArguments& arguments) : arguments_(arguments) {
    const Division across = divide(blockIdx.x, arguments.value_tiles);
    const Division down = divide(across.quotient, arguments.query_tiles);
    column_ = across.remainder * Columns;
    query_ = down.remainder * Queries;
    offsets_ = offsets_at(arguments.heads, down.quotient);
  }

  // Queries and columns count from the tile's corner. Beyond the edges, the last one repeats.
  template <class T>
  SPRAT_DEVICE const T* query(int index) const {
    return row<T>(arguments_.q, offsets_.of[0], query_ + index, arguments_.queries);
  }
  template <class T>
  SPRAT_DEVICE const T* key(int index) const {
    return row<T>(arguments_.k, offsets_.of[1], index, arguments_.keys);
  }
  template <class T>
  SPRAT_DEVICE const T* value(int index, int column = 0) const {
    const int offset = offsets_.of[2] + min(column_ + column, arguments_.value_depth - 1) * arguments_.v.step;
    return row<T>(arguments_.v, offset, index, arguments_.keys);
  }

  template <class Mask>
  SPRAT_DEVICE float mask(int query, int key) const {
    if constexpr (is_same<Mask, NoMask>) {
      return 0;
    } else {
      const int offset = offsets_.of[4] + min(key, arguments_.keys - 1) * arguments_.mask.step;
      return load(row<Mask>(arguments_.mask, offset, query_ + query, arguments_.queries));
    }
  }
  SPRAT_DEVICE float score(float product, float mask, int key) const {
    return key < arguments_.keys ? product * arguments_.scale + mask : -infinity();
  }

  // All threads call it, once the shares are complete.
  template <class Output, int N, int Splits>
  SPRAT_DEVICE void finish(const AttentionShares<Queries, Columns, Splits>& shares) const {
    for (unsigned at = threadIdx.x; at < Queries * Columns / N; at += blockDim.x) {
      const int query = at / (Columns / N);
      const int column = at % (Columns / N) * N;
      if (query_ + query >= arguments_.queries || column_ + column >= arguments_.value_depth) continue;
      float values[N];
      merge(shares, query, column, values);
      const int offset = offsets_.of[3] + (query_ + query) * arguments_.output_pitch + column_ + column;
      store(static_cast<Output*>(arguments_.output) + offset, values);
    }
  }

 private:
  template <class T>
  static SPRAT_DEVICE const T* row(const HeadOperand& operand, int offset, int index, int rows) {
    return static_cast<const T*>(operand.data) + (offset + min(index, rows - 1) * operand.pitch);
  }

  template <int N, int Splits>
  SPRAT_DEVICE void merge(const AttentionShares<Queries, Columns, Splits>& shares, int query, int column,
                          float (&values)[N]) const {
    float peak = -infinity();
    SPRAT_UNROLL for (int split = 0; split < Splits; ++split) peak = higher(peak, shares.peaks[split][query]);
    float total = 0;
    float sums[N]{};
    SPRAT_UNROLL for (int split = 0; split < Splits; ++split) {
      const float weight = weight_below(shares.peaks[split][query], peak);
      const auto part = *reinterpret_cast<const Pack<float, N>*>(&shares.sums[split][query][column]);
      total += weight * shares.totals[split][query];
      SPRAT_UNROLL for (int i = 0; i < N; ++i) sums[i] += weight * part.values[i];
    }
    const bool zero = arguments_.zero_if_undefined && !(total > 0);
    const float factor = 1 / total;
    SPRAT_UNROLL for (int i = 0; i < N; ++i) values[i] = zero ? 0 : sums[i] * factor;
  }

  const AttentionArguments& arguments_;
  int query_;
  int column_;
  Offsets<5> offsets_;
};

}  // namespace sprat::cuda
