// Attention on the tensor cores. A warp has 16 queries, and their scores never leave its registers. Heads are padded
// with zeros to `Depth`.
#pragma once

#include "backends/cuda/device/attention.cuh"
#include "backends/cuda/device/fragments.cuh"

namespace sprat::cuda {

constexpr int attention_warps = 4;

// Starts to copy `Rows` rows, of which the first `rows` exist and have `width` elements. The rest becomes zeros.
template <int Rows, class T, int Depth, class Locate>
SPRAT_DEVICE void fetch_rows(const SharedTile<T, Depth>& tile, int rows, int width, Locate locate) {
  constexpr int chunks = SharedTile<T, Depth>::chunks;
  constexpr int down = attention_warps * warp_size / chunks;
  const int chunk = threadIdx.x % chunks;
  const bool in_row = chunk * chunk_size < width;
  SPRAT_UNROLL for (int first = 0; first < Rows; first += down) {
    const int row = first + threadIdx.x / chunks;
    if (row >= Rows) break;
    copy16_async(tile.chunk(row, chunk), locate(row) + (in_row ? chunk * chunk_size : 0), in_row && row < rows);
  }
}

// Calls `body(fragment, half, i)` for each number that a lane holds of these fragments.
template <int Fragments, class Body>
SPRAT_DEVICE void for_lane_elements(Body body) {
  SPRAT_UNROLL for (int fragment = 0; fragment < Fragments; ++fragment) {
    SPRAT_UNROLL for (int i = 0; i < 8; ++i) body(fragment, i / 4, i % 4);
  }
}

// The running softmax of a warp, which takes `Keys` keys at a time. A lane has a part of two queries.
template <class T, int Depth, int Keys>
class MmaSoftmax {
 public:
  static constexpr int key_fragments = Keys / fragment_side;
  static constexpr int depth_fragments = Depth / fragment_side;
  using Scores = FragmentSums[key_fragments];
  using Tile = SharedTile<T, Depth>;

  static SPRAT_DEVICE void multiply(Scores& scores, const Tile& queries, int query, const Tile& keys, int key) {
    SPRAT_UNROLL for (int depth = 0; depth < Depth; depth += fragment_side) {
      unsigned q[4];
      queries.load(q, query, depth);
      SPRAT_UNROLL for (int j = 0; j < key_fragments; ++j) {
        unsigned k[4];
        keys.load(k, key + j * fragment_side, depth);
        scores[j].template add_product<T>(q, k);
      }
    }
  }

  // Turns scores into weights.
  SPRAT_DEVICE void weigh(Scores& scores) {
    float peaks[2]{peaks_[0], peaks_[1]};
    for_lane_elements<key_fragments>(
        [&](int j, int half, int i) { peaks[i / 2] = higher(peaks[i / 2], scores[j].halves[half][i]); });
    float fading[2];
    SPRAT_UNROLL for (int lower = 0; lower < 2; ++lower) {
      const float peak = join_threads<4>(peaks[lower], higher);
      fading[lower] = weight_below(peaks_[lower], peak);
      peaks_[lower] = peak;
      totals_[lower] *= fading[lower];
    }
    for_lane_elements<depth_fragments>([&](int j, int half, int i) { sums_[j].halves[half][i] *= fading[i / 2]; });
    for_lane_elements<key_fragments>([&](int j, int half, int i) {
      float& score = scores[j].halves[half][i];
      score = weight_below(score, peaks_[i / 2]);
      totals_[i / 2] += score;
    });
  }

  // A lane's part of a product is just its part of a left factor, so the weights need only be narrowed.
  SPRAT_DEVICE void add_values(const Scores& weights, const Tile& values, int key) {
    SPRAT_UNROLL for (int j = 0; j < key_fragments; ++j) {
      unsigned w[4];
      SPRAT_UNROLL for (int i = 0; i < 4; ++i) {
        const auto& half = weights[j].halves[i / 2];
        w[i] = bits_of(half[i % 2 * 2]) | bits_of(half[i % 2 * 2 + 1]) << 16;
      }
      SPRAT_UNROLL for (int column = 0; column < depth_fragments; ++column) {
        unsigned v[4];
        values.template load<true>(v, key + j * fragment_side, column * fragment_side);
        sums_[column].template add_product<T, true>(w, v);
      }
    }
  }

  template <class Shares>
  SPRAT_DEVICE void write(Shares& shares, int split, int query) const {
    float* corner = &shares.sums[0][0][0] + (split * Shares::queries + query) * Shares::pitch;
    SPRAT_UNROLL for (int j = 0; j < depth_fragments; ++j) sums_[j].write(corner + j * fragment_side, Shares::pitch);
    SPRAT_UNROLL for (int lower = 0; lower < 2; ++lower) {
      const float total = join_threads<4>(totals_[lower], [](float a, float b) { return a + b; });
      if (threadIdx.x % 4 != 0) continue;
      shares.peaks[split][query + FragmentSums::row(lower)] = peaks_[lower];
      shares.totals[split][query + FragmentSums::row(lower)] = total;
    }
  }

 private:
  static SPRAT_DEVICE unsigned bits_of(float x) { return is_same<T, f16> ? float_to_half(x) : float_to_bfloat(x); }

  float peaks_[2]{-infinity(), -infinity()};
  float totals_[2]{};  // Of this lane's keys.
  FragmentSums sums_[depth_fragments]{};
};

// `Splits` warps share 16 queries, and each takes `WarpKeys` of the keys in a stage. There are two stages.
template <class T, int Depth, int Splits, int WarpKeys, class Mask, class Output, int N>
SPRAT_DEVICE void mma_attention(const AttentionArguments& arguments) {
  constexpr int queries = attention_warps / Splits * fragment_side;
  constexpr int keys = Splits * WarpKeys;
  using Softmax = MmaSoftmax<T, Depth, WarpKeys>;
  const AttentionTile<queries, Depth> tile(arguments);
  const int split = threadIdx.x / warp_size % Splits;
  const int own_query = threadIdx.x / warp_size / Splits * fragment_side;
  const auto shared = [](int row) { return SharedTile<T, Depth>{static_cast<T*>(shared_memory()) + row * Depth}; };
  const auto stage = [](int start) { return queries + start / keys % 2 * 2 * keys; };
  const auto fetch = [&](int start) {
    const int left = arguments.keys - start;
    if (left > 0) {
      fetch_rows<keys>(shared(stage(start)), left, arguments.depth,
                       [&](int row) { return tile.template key<T>(start + row); });
      fetch_rows<keys>(shared(stage(start) + keys), left, arguments.value_depth,
                       [&](int row) { return tile.template value<T>(start + row); });
    }
    commit_copies();
  };

  Softmax softmax;
  fetch_rows<queries>(shared(0), queries, arguments.depth, [&](int row) { return tile.template query<T>(row); });
  fetch(0);
  for (int start = 0; start < arguments.keys; start += keys) {
    const auto key_of = [&](int j, int half, int i) {
      return start + split * WarpKeys + j * fragment_side + FragmentSums::column(half) + i % 2;
    };
    fetch(start + keys);
    typename Softmax::Scores mask;  // It arrives while the keys do.
    for_lane_elements<Softmax::key_fragments>([&](int j, int half, int i) {
      mask[j].halves[half][i] = tile.template mask<Mask>(own_query + FragmentSums::row(i / 2), key_of(j, half, i));
    });
    await_copies<1>();
    __syncthreads();
    typename Softmax::Scores scores{};
    Softmax::multiply(scores, shared(0), own_query, shared(stage(start)), split * WarpKeys);
    for_lane_elements<Softmax::key_fragments>([&](int j, int half, int i) {
      scores[j].halves[half][i] = tile.score(scores[j].halves[half][i], mask[j].halves[half][i], key_of(j, half, i));
    });
    softmax.weigh(scores);
    softmax.add_values(scores, shared(stage(start) + keys), split * WarpKeys);
    __syncthreads();
  }
  auto& shares = *static_cast<AttentionShares<queries, Depth, Splits>*>(shared_memory());
  softmax.write(shares, split, own_query);
  __syncthreads();
  tile.template finish<Output, N>(shares);
}

}  // namespace sprat::cuda
