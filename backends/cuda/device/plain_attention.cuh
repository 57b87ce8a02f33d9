// Attention in plain f32 arithmetic, for any types, strides and sizes. A lane has one key while its warp finds 32
// scores, and then two columns while the warp adds up those keys' values.
#pragma once

#include "backends/cuda/device/attention.cuh"

namespace sprat::cuda {

template <int Queries>
class PlainSoftmax {
 public:
  static constexpr int columns = 2 * warp_size;
  using Tile = AttentionTile<Queries, columns>;

  SPRAT_DEVICE PlainSoftmax() { SPRAT_UNROLL for (int i = 0; i < Queries; ++i) peaks_[i] = -infinity(); }

  // Turns this lane's scores into weights.
  SPRAT_DEVICE void weigh(float (&scores)[Queries]) {
    SPRAT_UNROLL for (int i = 0; i < Queries; ++i) {
      const float peak = higher(peaks_[i], join_threads<warp_size>(scores[i], higher));
      const float fading = weight_below(peaks_[i], peak);
      peaks_[i] = peak;
      scores[i] = weight_below(scores[i], peak);
      totals_[i] = totals_[i] * fading + scores[i];
      sums_[i][0] *= fading;
      sums_[i][1] *= fading;
    }
  }

  template <class V>
  SPRAT_DEVICE void add_values(const Tile& tile, int first_key, int keys, const Pack<float, Queries>* weights) {
    const int lane = threadIdx.x % warp_size;
    _Pragma("unroll 8") for (int key = 0; key < warp_size; ++key) {
      const Pack<float, Queries> weight = weights[key];
      SPRAT_UNROLL for (int half = 0; half < 2; ++half) {
        const float given = load(tile.template value<V>(first_key + key, lane + half * warp_size));
        const float value = first_key + key < keys ? given : 0;
        SPRAT_UNROLL for (int i = 0; i < Queries; ++i) sums_[i][half] += weight.values[i] * value;
      }
    }
  }

  template <int Warps>
  SPRAT_DEVICE void write(AttentionShares<Queries, columns, Warps>& shares) const {
    const int lane = threadIdx.x % warp_size;
    const int warp = threadIdx.x / warp_size;
    SPRAT_UNROLL for (int i = 0; i < Queries; ++i) {
      const float total = join_threads<warp_size>(totals_[i], [](float a, float b) { return a + b; });
      shares.sums[warp][i][lane] = sums_[i][0];
      shares.sums[warp][i][lane + warp_size] = sums_[i][1];
      if (lane != 0) continue;
      shares.peaks[warp][i] = peaks_[i];
      shares.totals[warp][i] = total;
    }
  }

 private:
  float peaks_[Queries];
  float totals_[Queries]{};  // Of this lane's keys.
  float sums_[Queries][2]{};
};

// Queries and keys are read N elements at a time.
template <class Q, class K, class Mask, int N, int Queries, int Columns>
SPRAT_DEVICE void find_scores(const AttentionArguments& arguments, const AttentionTile<Queries, Columns>& tile, int key,
                              float (&scores)[Queries]) {
  const auto add_products = [&](int depth) {
    float k[N];
    load(tile.template key<K>(key) + depth * arguments.k.step, k);
    SPRAT_UNROLL for (int i = 0; i < Queries; ++i) {
      float q[N];
      load(tile.template query<Q>(i) + depth * arguments.q.step, q);
      SPRAT_UNROLL for (int j = 0; j < N; ++j) scores[i] += q[j] * k[j];
    }
  };
  // Either way, a dozen or more loads are under way at once.
  if constexpr (Queries == 1) {
    _Pragma("unroll 8") for (int depth = 0; depth < arguments.depth; depth += N) add_products(depth);
  } else {
    _Pragma("unroll 1") for (int depth = 0; depth < arguments.depth; depth += N) add_products(depth);
  }
  SPRAT_UNROLL for (int i = 0; i < Queries; ++i) {
    scores[i] = tile.score(scores[i], tile.template mask<Mask>(i, key), key);
  }
}

template <int Queries, int Warps, int N, class Q, class K, class V, class Mask, class Output>
SPRAT_DEVICE void plain_attention(const AttentionArguments& arguments) {
  using Softmax = PlainSoftmax<Queries>;
  const typename Softmax::Tile tile(arguments);
  const int warp_start = threadIdx.x / warp_size * warp_size;
  auto* weights = static_cast<Pack<float, Queries>*>(shared_memory());

  Softmax softmax;
  for (int start = 0; start < arguments.keys; start += Warps * warp_size) {
    const bool has_keys = start + warp_start < arguments.keys;
    if (has_keys) {
      Pack<float, Queries> scores{};
      find_scores<Q, K, Mask, N>(arguments, tile, start + threadIdx.x, scores.values);
      softmax.weigh(scores.values);
      weights[threadIdx.x] = scores;
    }
    __syncthreads();
    if (has_keys) softmax.template add_values<V>(tile, start + warp_start, arguments.keys, weights + warp_start);
    __syncthreads();
  }
  auto& shares = *static_cast<AttentionShares<Queries, Softmax::columns, Warps>*>(shared_memory());
  softmax.write(shares);
  __syncthreads();
  tile.template finish<Output, 1>(shares);
}

}  // namespace sprat::cuda
