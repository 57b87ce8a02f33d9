#include "backends/cpu/simd/attention.hpp"

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/attention.cpp"
#include "backends/cpu/simd/targets.hpp"
// This needs the target.
#include "backends/cpu/simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

Interval visible(const float* mask, int64_t keys) {
  const auto hides_vector = [&](int64_t i)
                                SPRAT_INLINE { return AllTrue(floats, load(mask + i) <= splat(hiding_mask)); };
  Interval seen{0, keys};
  while (seen.size() >= lanes && hides_vector(seen.begin)) seen.begin += lanes;
  while (seen.size() > 0 && mask[seen.begin] <= hiding_mask) ++seen.begin;
  if (seen.size() == 0) return {0, keys};
  while (seen.size() >= lanes && hides_vector(seen.end - lanes)) seen.end -= lanes;
  while (mask[seen.end - 1] <= hiding_mask) --seen.end;
  return seen;
}

// Several rows go together, as each waits long for its maximum and its sum.
template <int Rows>
HWY_INLINE void exponentiate_rows(const Scores& all, int64_t first) {
  const Vector lowest = splat(-std::numeric_limits<float>::infinity());
  const auto each_score = [&](auto step) SPRAT_INLINE {
    for_vectors(all.keys, [&](int64_t i, auto count) SPRAT_INLINE {
      SPRAT_UNROLL for (int r = 0; r < Rows; ++r) step(r, i, count, all.data + (first + r) * all.pitch + i);
    });
  };
  const auto used = [](Vector x, int64_t count, Vector filler)
                        SPRAT_INLINE { return count == lanes ? x : IfThenElse(FirstN(floats, count), x, filler); };
  RunningSoftmax* states = all.softmax + first;
  Vector shifts[Rows];
  Vector totals[Rows];
  SPRAT_UNROLL for (int r = 0; r < Rows; ++r) shifts[r] = splat(states[r].largest);
  each_score([&](int r, int64_t i, auto count, float* place) SPRAT_INLINE {
    Vector score = load(place, count);
    if (all.mask != nullptr) {
      score += load(all.mask + (first + r) * all.mask_pitch + i, count);
      store(score, place, count);
    }
    shifts[r] = Max(shifts[r], used(score, count, lowest));  // It may miss a NaN, which the exponentials then spread.
  });
  SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
    const Vector largest = MaxOfLanes(floats, shifts[r]);
    shifts[r] = IfThenZeroElse(largest == lowest, largest);  // Else keys masked so far would give NaN.
    states[r].rescale = states[r].total == 0 ? 0 : GetLane(quick_exp(splat(states[r].largest) - shifts[r]));
    states[r].largest = GetLane(largest);
    totals[r] = zero();
  }
  each_score([&](int r, int64_t, auto count, float* place) SPRAT_INLINE {
    const Vector weight = quick_exp(load(place, count) - shifts[r]);
    totals[r] += used(weight, count, zero());
    store(weight, place, count);
  });
  SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
    states[r].total = states[r].total * states[r].rescale + ReduceSum(floats, totals[r]);
  }
}

void continue_softmax(const Scores& given) {
  constexpr int together = registers / 8;
  const Scores all = given;
  int64_t row = 0;
  for (; row + together <= all.rows; row += together) exponentiate_rows<together>(all, row);
  for (; row < all.rows; ++row) exponentiate_rows<1>(all, row);
}

template <int Keys>
HWY_INLINE void dot_keys(const FewRows& all, int64_t key) {
  const float* right = all.right + key * all.right_pitch;
  for (int64_t row = 0; row < all.rows; ++row) {
    Vector sums[Keys];
    SPRAT_UNROLL for (Vector& sum : sums) sum = zero();
    for_vectors(all.depth, [&](int64_t i, auto count) SPRAT_INLINE {
      const Vector x = load(all.left + row * all.left_pitch + i, count);
      SPRAT_UNROLL for (int k = 0; k < Keys; ++k) {
        sums[k] = MulAdd(x, load(right + k * all.right_pitch + i, count), sums[k]);
      }
    });
    float* to = all.target + row * all.pitch + key;
    SPRAT_UNROLL for (int k = 0; k < Keys; ++k) to[k] = ReduceSum(floats, sums[k]);
  }
}

void dot(const FewRows& given) {
  const FewRows all = given;
  int64_t key = 0;
  for (; key + 4 <= all.keys; key += 4) dot_keys<4>(all, key);
  for (; key < all.keys; ++key) dot_keys<1>(all, key);
}

// Calls `body.operator()<vectors>(start, count)` on pieces of a row, as wide as the registers allow.
template <class Body>
HWY_INLINE void for_pieces(int64_t size, Body body) {
  int64_t done = 0;
  for (; done + 8 * lanes <= size; done += 8 * lanes) body.template operator()<8>(done, Whole{});
  for (; done + 4 * lanes <= size; done += 4 * lanes) body.template operator()<4>(done, Whole{});
  for_vectors(size - done, [&](int64_t i, auto count) SPRAT_INLINE { body.template operator()<1>(done + i, count); });
}

void weigh(const FewRows& given) {
  constexpr int64_t keys_in_l1 = 32;
  const FewRows all = given;
  for (int64_t first = 0; first < all.keys; first += keys_in_l1) {
    const int64_t end = std::min(all.keys, first + keys_in_l1);
    for (int64_t row = 0; row < all.rows; ++row) {
      for_pieces(all.depth, [&]<int Vectors>(int64_t i, auto count) SPRAT_INLINE {
        float* to = all.target + row * all.pitch + i;
        Vector sums[Vectors];
        SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) sums[v] = load(to + v * lanes, count);
        for (int64_t key = first; key < end; ++key) {
          const Vector weight = splat(all.left[row * all.left_pitch + key]);
          const float* from = all.right + key * all.right_pitch + i;
          SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) sums[v] =
              MulAdd(weight, load(from + v * lanes, count), sums[v]);
        }
        SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) store(sums[v], to + v * lanes, count);
      });
    }
  }
}

void update(const StateUpdate& given) {
  const StateUpdate token = given;
  for_pieces(token.width, [&]<int Vectors>(int64_t i, auto count) SPRAT_INLINE {
    Vector news[Vectors];
    SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) news[v] = load(token.value + i + v * lanes, count);
    if (token.rate != nullptr) {
      for (int64_t row = 0; row < token.depth; ++row) {
        const Vector key = splat(token.key[row] * token.factors[row * token.factor_step]);
        const float* from = token.state + row * token.width + i;
        SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) news[v] = NegMulAdd(key, load(from + v * lanes, count), news[v]);
      }
      SPRAT_UNROLL for (Vector& each : news) each *= splat(*token.rate);
    }
    for (int64_t row = 0; row < token.depth; ++row) {
      const Vector key = splat(token.key[row]);
      const Vector factor = splat(token.factors[row * token.factor_step]);
      float* to = token.state + row * token.width + i;
      SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) {
        store(MulAdd(key, news[v], factor * load(to + v * lanes, count)), to + v * lanes, count);
      }
    }
  });
}

constexpr AttentionLeaves leaves{visible, continue_softmax, dot, weigh, update};

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::AttentionLeaves& sprat::cpu::attention_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
