#include "backends/cpu/simd/lanewise.hpp"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/lanewise.cpp"
#include "backends/cpu/simd/targets.hpp"
// This needs the target.
#include "backends/cpu/simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

template <Fold F>
constexpr float neutral = F == Fold::sum ? 0 : (F == Fold::max ? -infinity : infinity);

template <Fold F>
HWY_INLINE Vector join(Vector a, Vector b) {
  return F == Fold::sum ? a + b : (F == Fold::max ? larger(a, b) : smaller(a, b));
}

// Joins `term(start, count)` over a row, in four chains to hide the latency.
template <class Join, class Term>
HWY_INLINE Vector fold(int64_t length, Vector start, Join join, Term term) {
  Vector chains[4] = {start, start, start, start};
  int64_t i = 0;
  for (; i + 4 * lanes <= length; i += 4 * lanes) {
    SPRAT_UNROLL for (int c = 0; c < 4; ++c) chains[c] = join(chains[c], term(i + c * lanes, Whole{}));
  }
  for (; i + lanes <= length; i += lanes) chains[0] = join(chains[0], term(i, Whole{}));
  if (i < length) chains[1] = join(chains[1], IfThenElse(FirstN(floats, length - i), term(i, length - i), start));
  return join(join(chains[0], chains[1]), join(chains[2], chains[3]));
}

// Long rows are summed in pieces, so that the error does not grow with the length.
template <class Term>
HWY_INLINE float sum_of(int64_t length, Term term) {
  constexpr int64_t piece = 256 * lanes;
  const auto add = [](Vector a, Vector b) SPRAT_INLINE { return a + b; };
  double total = 0;
  for (int64_t start = 0; start < length; start += piece) {
    const auto shifted = [&](int64_t i, auto count) SPRAT_INLINE { return term(start + i, count); };
    total += ReduceSum(floats, fold(std::min(piece, length - start), zero(), add, shifted));
  }
  return static_cast<float>(total);
}

// It may miss a NaN, which the exponentials then spread.
template <class Term>
HWY_INLINE float largest_of(int64_t length, Term term) {
  const auto max = [](Vector a, Vector b) SPRAT_INLINE { return Max(a, b); };
  return ReduceMax(floats, fold(length, splat(-infinity), max, term));
}

// Stores e^(x - shift), and returns the sum.
HWY_INLINE float exponentiate(const float* from, float* to, int64_t length, float shift) {
  return sum_of(length, [&](int64_t i, auto count) SPRAT_INLINE {
    const Vector weight = quick_exp(load(from + i, count) - splat(shift));
    store(weight, to + i, count);
    return weight;
  });
}

HWY_INLINE auto reader(const float* row) {
  return [row](int64_t i, auto count) SPRAT_INLINE { return load(row + i, count); };
}

// Short rows would each wait for their sums, so several go together.
template <int Rows>
HWY_INLINE void normalize_rows(const Lanes& all, int64_t first, float epsilon, bool centred) {
  const Vector length = splat(static_cast<float>(all.length));
  const auto each = [&](auto step) SPRAT_INLINE {
    for_vectors(all.length, [&](int64_t i, auto count) SPRAT_INLINE {
      SPRAT_UNROLL for (int r = 0; r < Rows; ++r)
          step(r, i, count, load(all.from + (first + r) * all.from_pitch + i, count));
    });
  };
  Vector means[Rows];
  Vector scales[Rows];
  SPRAT_UNROLL for (int r = 0; r < Rows; ++r) means[r] = scales[r] = zero();
  if (centred) {
    each([&](int r, int64_t, auto, Vector x) SPRAT_INLINE { means[r] += x; });
    SPRAT_UNROLL for (Vector& mean : means) mean = SumOfLanes(floats, mean) / length;
  }
  each([&](int r, int64_t, auto count, Vector x) SPRAT_INLINE {
    const Vector deviation = count == lanes ? x - means[r] : IfThenElseZero(FirstN(floats, count), x - means[r]);
    scales[r] = MulAdd(deviation, deviation, scales[r]);
  });
  const Vector share = splat(1) / length;
  SPRAT_UNROLL for (Vector& scale : scales) scale =
      splat(1) / Sqrt(MulAdd(SumOfLanes(floats, scale), share, splat(epsilon)));
  each([&](int r, int64_t i, auto count, Vector x)
           SPRAT_INLINE { store((x - means[r]) * scales[r], all.to + (first + r) * all.to_pitch + i, count); });
}

void normalize(const Lanes& given, float epsilon, bool centred) {
  const Lanes all = given;
  if (all.length <= 32 * lanes) {
    int64_t row = 0;
    for (; row + 4 <= all.rows; row += 4) normalize_rows<4>(all, row, epsilon, centred);
    for (; row < all.rows; ++row) normalize_rows<1>(all, row, epsilon, centred);
    return;
  }
  const float share = 1 / static_cast<float>(all.length);
  for (int64_t row = 0; row < all.rows; ++row) {
    const float* from = all.from + row * all.from_pitch;
    float* to = all.to + row * all.to_pitch;
    const Vector mean = splat(centred ? sum_of(all.length, reader(from)) / static_cast<float>(all.length) : 0);
    const float squares = sum_of(all.length, [&](int64_t i, auto count) SPRAT_INLINE {
      const Vector deviation = load(from + i, count) - mean;
      return deviation * deviation;
    });
    const Vector scale = splat(1) / Sqrt(splat(squares * share + epsilon));
    for_vectors(all.length, [&](int64_t i, auto count)
                                SPRAT_INLINE { store((load(from + i, count) - mean) * scale, to + i, count); });
  }
}

void softmax_down(const Lanes& given) {
  const Lanes all = given;
  for_vectors(all.length, [&](int64_t column, auto count) SPRAT_INLINE {
    const auto read = [&](int64_t row) SPRAT_INLINE { return load(all.from + row * all.from_pitch + column, count); };
    const auto place = [&](int64_t row) SPRAT_INLINE { return all.to + row * all.to_pitch + column; };
    Vector largest = read(0);
    for (int64_t row = 1; row < all.rows; ++row) largest = Max(largest, read(row));
    Vector total = zero();
    for (int64_t row = 0; row < all.rows; ++row) {
      const Vector weight = quick_exp(read(row) - largest);
      store(weight, place(row), count);
      total += weight;
    }
    const Vector scale = splat(1) / total;
    for (int64_t row = 0; row < all.rows; ++row) store(load(place(row), count) * scale, place(row), count);
  });
}

constexpr int64_t short_row = 16;

// Short rows would leave most lanes idle and wait on each sum, so they are turned into columns.
void softmax_of_short_rows(const Lanes& all) {
  constexpr int64_t width = 64;
  HWY_ALIGN float tile[short_row * width];
  for (int64_t first = 0; first < all.rows; first += width) {
    const int64_t rows = std::min(width, all.rows - first);
    for (int64_t i = 0; i < all.length; ++i) {
      for (int64_t row = 0; row < rows; ++row) tile[i * width + row] = all.from[(first + row) * all.from_pitch + i];
    }
    softmax_down({tile, width, tile, width, all.length, rows});
    for (int64_t i = 0; i < all.length; ++i) {
      for (int64_t row = 0; row < rows; ++row) all.to[(first + row) * all.to_pitch + i] = tile[i * width + row];
    }
  }
}

void softmax_of_vectors(const Lanes& all) {
  const auto used = FirstN(floats, all.length);
  for (int64_t row = 0; row < all.rows; ++row) {
    const Vector x = IfThenElse(used, load(all.from + row * all.from_pitch, all.length), splat(-infinity));
    const Vector weights = quick_exp(x - MaxOfLanes(floats, x));
    store(weights / SumOfLanes(floats, weights), all.to + row * all.to_pitch, all.length);
  }
}

void softmax(const Lanes& given) {
  const Lanes all = given;
  if (lanes == short_row && all.length > lanes / 2 && all.length <= lanes) return softmax_of_vectors(all);
  if (all.length <= short_row) return softmax_of_short_rows(all);
  for (int64_t row = 0; row < all.rows; ++row) {
    const float* from = all.from + row * all.from_pitch;
    float* to = all.to + row * all.to_pitch;
    const Vector scale = splat(1 / exponentiate(from, to, all.length, largest_of(all.length, reader(from))));
    for_vectors(all.length,
                [&](int64_t i, auto count) SPRAT_INLINE { store(load(to + i, count) * scale, to + i, count); });
  }
}

template <Fold F>
void fold_each(const Lanes& all, float scale) {
  for (int64_t row = 0; row < all.rows; ++row) {
    const auto read = reader(all.from + row * all.from_pitch);
    float& result = all.to[row * all.to_pitch];
    if constexpr (F == Fold::sum) {
      result = sum_of(all.length, read) * scale;
    } else {
      const auto extreme = [](Vector a, Vector b) SPRAT_INLINE { return join<F>(a, b); };
      const Vector v = fold(all.length, splat(neutral<F>), extreme, read);
      result = !AllFalse(floats, IsNaN(v)) ? NAN : (F == Fold::max ? ReduceMax(floats, v) : ReduceMin(floats, v));
    }
  }
}

int64_t find(const float* row, int64_t length, float value) {
  const auto position_in = [&](Vector x)
                               SPRAT_INLINE { return FindFirstTrue(floats, Or(x == splat(value), IsNaN(x))); };
  int64_t i = 0;
  for (; i + lanes < length; i += lanes) {
    if (const int64_t position = position_in(load(row + i)); position >= 0) return i + position;
  }
  return i + position_in(load(row + i, length - i));
}

// Stores `scale` times what `step(so far, row's index, row's vector)` makes of the rows, four vectors at a time.
template <class Step>
HWY_INLINE void combine(const float* const* rows, int64_t count, int64_t length, Vector start, Vector scale, float* to,
                        Step step) {
  const auto vectors = [&]<int Vectors>(int64_t i, auto used) SPRAT_INLINE {
    Vector results[Vectors];
    SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) results[v] = start;
    for (int64_t r = 0; r < count; ++r) {
      const float* row = rows[r] + i;
      SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) results[v] = step(results[v], r, load(row + v * lanes, used));
    }
    SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) store(results[v] * scale, to + i + v * lanes, used);
  };
  int64_t done = 0;
  for (; done + 4 * lanes <= length; done += 4 * lanes) vectors.template operator()<4>(done, Whole{});
  for_vectors(length - done,
              [&](int64_t i, auto used) SPRAT_INLINE { vectors.template operator()<1>(done + i, used); });
}

template <Fold F>
void fold_together(const float* const* rows, int64_t count, int64_t length, float scale, float* to) {
  combine(rows, count, length, splat(neutral<F>), splat(scale), to,
          [](Vector so_far, int64_t, Vector x) SPRAT_INLINE { return join<F>(so_far, x); });
}

void blend(const float* const* rows, const float* weights, int64_t count, int64_t length, float* to) {
  combine(rows, count, length, zero(), splat(1), to,
          [&](Vector so_far, int64_t r, Vector x) SPRAT_INLINE { return MulAdd(splat(weights[r]), x, so_far); });
}

constexpr LanewiseLeaves leaves{
    .normalize = normalize,
    .softmax = softmax,
    .softmax_down = softmax_down,
    .fold_each = {fold_each<Fold::sum>, fold_each<Fold::max>, fold_each<Fold::min>},
    .fold_together = {fold_together<Fold::sum>, fold_together<Fold::max>, fold_together<Fold::min>},
    .find = find,
    .blend = blend,
};

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::LanewiseLeaves& sprat::cpu::lanewise_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
