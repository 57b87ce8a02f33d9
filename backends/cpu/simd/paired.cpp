#include "backends/cpu/simd/paired.hpp"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/paired.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

// Two sums a row, four vectors of weights and two inputs fill 16 registers.
constexpr int tile_rows = registers == 16 ? 5 : 10;
constexpr int64_t width = 2 * lanes;
constexpr int64_t chunk_floats = tile_rows * paired_chunk;

void sum_squares(const float* panel, int64_t depth, int64_t pitch, float* sums) {
  for (int64_t column = 0; column < pitch; column += lanes) {
    Vector chains[4] = {zero(), zero(), zero(), zero()};
    for (int64_t k = 0; k < depth; k += 4) {
      SPRAT_UNROLL for (int i = 0; i < 4; ++i) {
        const Vector weight = load(panel + (k + i) * pitch + column);
        chains[i] = MulAdd(weight, weight, chains[i]);
      }
    }
    store(chains[0] + chains[1] + chains[2] + chains[3], sums + column);
  }
}

void scale_columns(float* panel, int64_t depth, int64_t pitch, const float* factors) {
  for (float* row = panel; row < panel + depth * pitch; row += pitch) {
    for (int64_t column = 0; column < pitch; column += lanes)
      store(load(row + column) * load(factors + column), row + column);
  }
}

void column_terms(const float* panel, int64_t depth, float* terms) {
  Vector sum = zero();
  for (const float* b = panel + lanes; b < panel + depth * width; b += 4 * width) {
    sum += NegMulAdd(load(b + 2 * width), load(b + 3 * width), load(b) * load(b + width));
  }
  store(sum, terms);
}

constexpr hn::CappedTag<float, paired_chunk> chunk;
constexpr int64_t chunk_lanes = hn::MaxLanes(chunk);
using Chunk = hn::Vec<decltype(chunk)>;

// Each product of a pair is in two lanes, so counts twice.
struct RowSums {
  Chunk products;
  Chunk squared_products;
  Chunk energy;  // What a plain product's squared terms add up to, in typical weights.
};

// Copies one row into its tile, unscaled.
HWY_INLINE RowSums copy_row(const RowTable& left, int64_t row, const PairedStretch& stretch, float* to) {
  RowSums sums{Zero(chunk), Zero(chunk), Zero(chunk)};
  RowSums other = sums;  // The two take turns, to hide the latency.
  const float* loudness = stretch.loudness;
  int64_t segment = left.segments == 1 ? 0 : stretch.depth.begin / left.depth;
  int64_t skip = stretch.depth.begin - segment * left.depth;
  for (int64_t rest = stretch.depth.size(); rest > 0; ++segment, skip = 0) {
    const float* from = left.starts[segment * left.rows + row] + skip;
    const int64_t count = std::min(rest, left.depth - skip);
    rest -= count;
    for (const float* end = from + count; from < end;
         from += paired_chunk, loudness += paired_chunk, to += chunk_floats) {
      SPRAT_UNROLL for (int i = 0; i < paired_chunk; i += chunk_lanes) {
        const Chunk x = LoadU(chunk, from + i);
        StoreU(x, chunk, to + i);
        const Chunk product = x * Reverse2(chunk, x);
        const Chunk weighted = x * LoadU(chunk, loudness + i);
        const RowSums added{MulAdd(product, Dup128VecFromValues(chunk, 1, 1, -1, -1), sums.products),
                            MulAdd(product, product, sums.squared_products), MulAdd(weighted, weighted, sums.energy)};
        sums = other;
        other = added;
      }
    }
  }
  return {sums.products + other.products, sums.squared_products + other.squared_products, sums.energy + other.energy};
}

// The power of two nearest to the square root.
HWY_INLINE float rough_root(float x) {
  return std::bit_cast<float>((((std::bit_cast<uint32_t>(x) >> 23) + 128) >> 1) << 23);
}

// A row is safe if its terms a0 a1 are not much larger than the products that are wanted. That fails for NaN and
// infinity, for rows of zeros, and for an outlier that meets small weights.
HWY_INLINE PairedRow judge_row(const RowSums& sums, const PairedStretch& stretch) {
  constexpr float most_excess = 24;  // In squares, where 1 is usual.
  const float energy = ReduceSum(chunk, sums.energy);
  const float unscale = rough_root(energy / (stretch.energy * stretch.typical_square));
  const float square = unscale * unscale;
  const bool safe = energy > 0x1p-50F && energy < 0x1p50F &&
                    ReduceSum(chunk, sums.squared_products) <= most_excess * stretch.typical_square * energy * square;
  return {ReduceSum(chunk, sums.products) / (2 * square), safe ? unscale : 1, safe};
}

void pack(const RowTable& left, const PairedStretch& stretch, float* tiles, PairedRow* notes) {
  const int64_t tile_floats = tile_rows * stretch.depth.size();
  for (int64_t first = 0; first < left.rows; first += tile_rows, tiles += tile_floats, notes += tile_rows) {
    bool safe = true;
    for (int r = 0; r < tile_rows; ++r) {
      // The last row stands in for those that a last tile lacks.
      notes[r] =
          judge_row(copy_row(left, std::min(first + r, left.rows - 1), stretch, tiles + r * paired_chunk), stretch);
      safe = safe && notes[r].safe;
    }
    notes->tile_safe = safe;
    Chunk scales[tile_rows];
    SPRAT_UNROLL for (int r = 0; r < tile_rows; ++r) scales[r] = Set(chunk, 1 / notes[r].unscale);
    for (float* x = tiles; x < tiles + tile_floats; x += chunk_floats) {
      SPRAT_UNROLL for (int i = 0; i < chunk_floats; i += chunk_lanes) {
        StoreU(LoadU(chunk, x + i) * scales[i / paired_chunk], chunk, x + i);
      }
    }
  }
}

// One row's two steps of the depth. `b` is [step][vector].
template <bool Paired, bool Negative>
HWY_INLINE void add_pair(Vector (&sums)[2], const float* a, const Vector (&b)[2][2]) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  // Every register is needed. Given intrinsics, GCC spills, and the whole gain is lost.
#define SPRAT_ADD_PAIR(add, multiply_add)                                                                     \
  asm volatile("vbroadcastss %[in0], %[a0]; vfmadd231ps %[b00], %[a0], %[plain];" add " %[b11], %[a0], %[a0];" \
               "vbroadcastss %[in1], %[a1]; vfmadd231ps %[b10], %[a1], %[plain];" add " %[b01], %[a1], %[a1];" \
               multiply_add " %[a0], %[a1], %[paired]"                                                        \
               : [plain] "+v"(sums[0].raw), [paired] "+v"(sums[1].raw), [a0] "=&v"(a0.raw), [a1] "=&v"(a1.raw) \
               : [b00] "v"(b[0][0].raw), [b01] "v"(b[0][1].raw), [b10] "v"(b[1][0].raw), [b11] "v"(b[1][1].raw), \
                 [in0] "m"(a[0]), [in1] "m"(a[1]))
  if constexpr (Paired) {
    Vector a0;
    Vector a1;
    if constexpr (Negative) {
      SPRAT_ADD_PAIR("vsubps", "vfnmadd231ps");
    } else {
      SPRAT_ADD_PAIR("vaddps", "vfmadd231ps");
    }
    return;
  }
#undef SPRAT_ADD_PAIR
#endif
  const Vector a0 = splat(a[0]);
  const Vector a1 = splat(a[1]);
  sums[0] = MulAdd(a1, b[1][0], MulAdd(a0, b[0][0], sums[0]));
  if constexpr (!Paired) {
    sums[1] = MulAdd(a1, b[1][1], MulAdd(a0, b[0][1], sums[1]));
  } else if constexpr (Negative) {
    sums[1] = NegMulAdd(a0 - b[1][1], a1 - b[0][1], sums[1]);
  } else {
    sums[1] = MulAdd(a0 + b[1][1], a1 + b[0][1], sums[1]);
  }
}

template <bool Paired, bool Negative>
HWY_INLINE void add_pairs(Vector (&sums)[tile_rows][2], const float* left, const float* right) {
  Vector b[2][2];
  SPRAT_UNROLL for (int i = 0; i < 4; ++i) b[i / 2][i % 2] = load(right + i * lanes);
  SPRAT_UNROLL for (int r = 0; r < tile_rows; ++r) add_pair<Paired, Negative>(sums[r], left + r * paired_chunk, b);
}

template <bool Paired>
HWY_INLINE void sum_tile(Vector (&sums)[tile_rows][2], const PairedStrip& strip, int64_t row, const char* ahead,
                         int64_t ahead_step) {
  const PairedRow* notes = strip.notes + row;
  SPRAT_UNROLL for (int r = 0; r < tile_rows; ++r) {
    sums[r][0] = zero();
    sums[r][1] = Paired ? Neg(load(strip.column_terms)) - splat(notes[r].term) : zero();
  }
  const float* left = strip.tiles + row * strip.depth;
  const float* right = strip.panel;
  for (const float* end = right + strip.depth * width; right < end;
       right += paired_chunk * width, left += chunk_floats) {
    SPRAT_UNROLL for (int k = 0; k < paired_chunk; k += 4, ahead += ahead_step) {
      prefetch_to_l2(ahead);
      add_pairs<Paired, false>(sums, left + k, right + k * width);
      add_pairs<Paired, true>(sums, left + k + 2, right + (k + 2) * width);
}
  }
  SPRAT_UNROLL for (int i = 0; i < 2 * tile_rows; ++i) sums[i / 2][i % 2] *= splat(notes[i / 2].unscale);
}

// Each row gets the same bits whichever rows share its tile.
HWY_NOINLINE void multiply_mixed_tile(const PairedStrip& strip, int64_t row) {
  const PairedRow* notes = strip.notes + row;
  Vector sums[tile_rows][2];
  const auto* nothing_new = reinterpret_cast<const char*>(strip.panel);
 sum_tile<false>(sums, strip, row, nothing_new, 0);
  if (std::any_of(notes, notes + tile_rows, [](const PairedRow& note) { return note.safe; })) {
    Vector paired[tile_rows][2];
    sum_tile<true>(paired, strip, row, nothing_new, 0);
    SPRAT_UNROLL for (int r = 0; r < tile_rows; ++r) {
      if (notes[r].safe) sums[r][1] = paired[r][1];
    }
  }
  finish_tile(sums, strip.finish, row, 0, strip.rows - row);
}

void multiply(const PairedStrip& strip) {
  const int64_t ahead_step = 4 * width * static_cast<int64_t>(sizeof(float)) / divide_up(strip.rows, tile_rows) + 1;
  const char* ahead = reinterpret_cast<const char*>(strip.next_panel);
  for (int64_t row = 0; row < strip.rows; row += tile_rows, ahead += strip.depth / 4 * ahead_step) {
    if (!strip.notes[row].tile_safe) [[unlikely]] {
      multiply_mixed_tile(strip, row); continue;
    }
    Vector sums[tile_rows][2];
    sum_tile<true>(sums, strip, row, ahead, ahead_step);
    if (row + tile_rows <= strip.rows) [[likely]] {
      finish_tile(sums, strip.finish, row, 0);
    } else {
      finish_tile(sums, strip.finish, row, 0, strip.rows - row);
    }
  }
}

constexpr PairedLeaves leaves{tile_rows, sum_squares, scale_columns, column_terms, pack, multiply};

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::PairedLeaves& sprat::cpu::paired_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
