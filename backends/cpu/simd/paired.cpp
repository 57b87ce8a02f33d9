#include "backends/cpu/simd/paired.hpp"

#include <span>

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/paired.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

// The baseline serves CPUs without spare adders.
#if HWY_TARGET != HWY_AVX2 && HWY_TARGET != HWY_AVX3
constexpr PairedLeaves leaves{};
#else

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

// In a chunk, the pair at step k belongs to this vector, and has this sign.
constexpr int paired_vector(int k) { return k / 2 % 2; }
constexpr bool is_negative(int k) { return k >= 4; }

void column_terms(const float* panel, int64_t depth, float* terms) {
  Vector sums[2] = {zero(), zero()};
  for (const float* rows = panel; rows < panel + depth * width; rows += paired_chunk * width) {
    SPRAT_UNROLL for (int k = 0; k < paired_chunk; k += 2) {
      const float* b = rows + k * width + paired_vector(k) * lanes;
      sums[paired_vector(k)] = MulAdd(is_negative(k) ? Neg(load(b)) : load(b), load(b + width), sums[paired_vector(k)]);
    }
  }
  for (int v = 0; v < 2; ++v) store(sums[v], terms + v * lanes);
}

constexpr hn::FixedTag<float, paired_chunk> chunk;
using Chunk = hn::Vec<decltype(chunk)>;

// Each product of a pair is in two lanes, so counts twice.
struct RowSums {
  Chunk products;
  Chunk squared_products;
  Chunk energy;  // What a plain product's squared terms add up to, in typical weights.
};

// Calls `body(from, count)` on the runs of one row that lie in a stretch.
template <class Body>
HWY_INLINE void for_runs(const RowTable& left, int64_t row, Interval depth, Body body) {
  int64_t segment = left.segments == 1 ? 0 : depth.begin / left.depth;
  int64_t skip = depth.begin - segment * left.depth;
  for (int64_t rest = depth.size(); rest > 0; ++segment, skip = 0) {
    const int64_t count = std::min(rest, left.depth - skip);
    body(left.starts[segment * left.rows + row] + left.skip + skip, count);
    rest -= count;
  }
}

HWY_INLINE RowSums sum_row(const RowTable& left, int64_t row, const PairedStretch& stretch) {
  RowSums sums{Zero(chunk), Zero(chunk), Zero(chunk)};
  RowSums other = sums;  // The two take turns, to hide the latency.
  const float* loudness = stretch.loudness;
  const auto add = [&](RowSums& to, const float* from) SPRAT_INLINE {
    const Chunk x = LoadU(chunk, from);
    const Chunk product = x * Reverse2(chunk, x);
    const Chunk weighted = x * LoadU(chunk, std::exchange(loudness, loudness + paired_chunk));
    to = {to.products + product, MulAdd(product, product, to.squared_products), MulAdd(weighted, weighted, to.energy)};
  };
  for_runs(left, row, stretch.depth, [&](const float* from, int64_t count) SPRAT_INLINE {
    for (; count > paired_chunk; count -= 2 * paired_chunk, from += 2 * paired_chunk) {
      add(sums, from);
      add(other, from + paired_chunk);
    }
    if (count > 0) add(sums, from);
  });
  return {sums.products + other.products, sums.squared_products + other.squared_products, sums.energy + other.energy};
}

// The power of two nearest to the square root.
HWY_INLINE float rough_root(float x) {
  return std::bit_cast<float>((((std::bit_cast<uint32_t>(x) >> 23) + 128) >> 1) << 23);
}

HWY_INLINE float reciprocal_of_power(float power_of_two) {
  return std::bit_cast<float>((254U << 23) - std::bit_cast<uint32_t>(power_of_two));
}

// A row is safe if its terms a0 a1 are not much larger than the products that are wanted. That fails for NaN and
// infinity, for rows of zeros, and for an outlier that meets small weights.
HWY_INLINE PairedRow judge_row(const RowSums& sums, float typical_square, float per_unit_energy) {
  constexpr float most_excess = 24;  // In squares, where 1 is usual.
  const float energy = ReduceSum(chunk, sums.energy);
  const float unscale = rough_root(energy * per_unit_energy);
  const float square = unscale * unscale;
  const bool safe = energy > 0x1p-50F && energy < 0x1p50F &&
                    ReduceSum(chunk, sums.squared_products) <= most_excess * typical_square * energy * square;
  HWY_ALIGN float products[paired_chunk];
  Store(sums.products * Set(chunk, reciprocal_of_power(square)), chunk, products);
  return {{products[0] - products[4], products[2] - products[6]}, safe ? unscale : 1, safe};
}

void pack(const RowTable& left, const PairedStretch& stretch, float* tiles, PairedRow* notes) {
  const int64_t tile_floats = tile_rows * stretch.depth.size();
  const float per_unit_energy = 1 / (stretch.energy * stretch.typical_square);
  const PairedTiling tiling(left.rows, tile_rows);
  for (int64_t tile = 0; tile < tiling.count; ++tile, tiles += tile_floats, notes += tile_rows) {
    const int rows = tile < tiling.full ? tile_rows : tile_rows - 1;
    // The last row stands in for those that a last tile lacks.
    const auto row = [&](int r) { return std::min(tiling.first_row(tile) + r, left.rows - 1); };
    for (int r = 0; r < rows; ++r) {
      notes[r] = judge_row(sum_row(left, row(r), stretch), stretch.typical_square, per_unit_energy);
    }
    notes->tile_safe = std::all_of(notes, notes + rows, [](const PairedRow& note) { return note.safe; });
    for (int r = 0; r < rows; ++r) {
      const Chunk scale = Set(chunk, reciprocal_of_power(notes[r].unscale));
      float* to = tiles + r * paired_chunk;
      for_runs(left, row(r), stretch.depth, [&](const float* from, int64_t count) SPRAT_INLINE {
        _Pragma("GCC unroll 4") for (int64_t k = 0; k < count; k += paired_chunk, to += chunk_floats)
            StoreU(LoadU(chunk, from + k) * scale, chunk, to);
      });
    }
  }
}

// A tile's operands, and what to fetch meanwhile: `ahead_step` bytes for every four steps of the depth.
struct Cursor {
  const float* left;
  const float* right;
  const float* right_end;
  const char* ahead;
  int64_t ahead_step;
};

template <bool Paired, int Rows>
HWY_INLINE void add_products(Vector (&sums)[Rows][2], Cursor at) {
  for (; at.right < at.right_end; at.right += paired_chunk * width, at.left += chunk_floats) {
    SPRAT_UNROLL for (int k = 0; k < paired_chunk; k += 2) {
      if (k % 4 == 0) prefetch_to_l2(std::exchange(at.ahead, at.ahead + at.ahead_step));
      Vector b[2][2];
      SPRAT_UNROLL for (int i = 0; i < 4; ++i) b[i / 2][i % 2] = load(at.right + k * width + i * lanes);
      SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
        const Vector a0 = splat(at.left[r * paired_chunk + k]);
        const Vector a1 = splat(at.left[r * paired_chunk + k + 1]);
        SPRAT_UNROLL for (int v = 0; v < 2; ++v) {
          if (Paired && v == paired_vector(k)) continue;
          add_product(sums[r][v], a0, b[0][v]);
          add_product(sums[r][v], a1, b[1][v]);
        }
        const int v = paired_vector(k);
        if (Paired && !is_negative(k)) add_product(sums[r][v], a0 + b[1][v], a1 + b[0][v]);
        if (Paired && is_negative(k)) add_product(sums[r][v], b[1][v] - a0, a1 - b[0][v]);
      }
    }
  }
}

#if HWY_TARGET == HWY_AVX2
// The same loop. It needs every register, and GCC's spills would cost the whole gain.
template <bool Paired, int Rows>
  requires Paired
HWY_INLINE void add_products(Vector (&sums)[Rows][2], Cursor at) {
  Vector spare[2] = {zero(), zero()};
  Vector(&fifth)[2] = Rows == 5 ? sums[Rows - 1] : spare;
  // clang-format off
#define SPRAT_ROW(r, plain, paired, k, add, multiply_add)         \
  ".if " #r " < %c[rows]\n"                                       \
  "vbroadcastss " #r "*32+" #k "*4(%[left]), %%ymm14\n"           \
  "vbroadcastss " #r "*32+" #k "*4+4(%[left]), %%ymm15\n"         \
  "vfmadd231ps %%ymm10, %%ymm14, %" #plain "\n"                   \
  "vfmadd231ps %%ymm11, %%ymm15, %" #plain "\n"                   \
  add " %%ymm13, %%ymm14, %%ymm14\n"                              \
  add " %%ymm12, %%ymm15, %%ymm15\n"                              \
  multiply_add " %%ymm14, %%ymm15, %" #paired "\n.endif\n"
#define SPRAT_WEIGHTS(k, plain, paired)                           \
  "vmovups " #k "*64+" #plain "*32(%[right]), %%ymm10\n"          \
  "vmovups " #k "*64+" #plain "*32+64(%[right]), %%ymm11\n"       \
  "vmovups " #k "*64+" #paired "*32(%[right]), %%ymm12\n"         \
  "vmovups " #k "*64+" #paired "*32+64(%[right]), %%ymm13\n"
#define SPRAT_TWO_PAIRS(k, next, ...)                                                                  \
  SPRAT_WEIGHTS(k, 1, 0) SPRAT_ROW(0, 1, 0, k, __VA_ARGS__) SPRAT_ROW(1, 3, 2, k, __VA_ARGS__)         \
  SPRAT_ROW(2, 5, 4, k, __VA_ARGS__) SPRAT_ROW(3, 7, 6, k, __VA_ARGS__) SPRAT_ROW(4, 9, 8, k, __VA_ARGS__)  \
  SPRAT_WEIGHTS(next, 0, 1) SPRAT_ROW(0, 0, 1, next, __VA_ARGS__) SPRAT_ROW(1, 2, 3, next, __VA_ARGS__)     \
  SPRAT_ROW(2, 4, 5, next, __VA_ARGS__) SPRAT_ROW(3, 6, 7, next, __VA_ARGS__) SPRAT_ROW(4, 8, 9, next, __VA_ARGS__)
  asm(".p2align 6\n"
      "1: prefetcht1 (%[ahead])\n" SPRAT_TWO_PAIRS(0, 2, "vaddps", "vfmadd231ps")
      "prefetcht1 (%[ahead],%[step])\n" SPRAT_TWO_PAIRS(4, 6, "vsubps", "vfnmadd231ps")
      "lea (%[ahead],%[step],2), %[ahead]\n add $160, %[left]\n add $512, %[right]\n"
      "cmp %[end], %[right]\n jb 1b"
      : "+x"(sums[0][0].raw), "+x"(sums[0][1].raw), "+x"(sums[1][0].raw), "+x"(sums[1][1].raw), "+x"(sums[2][0].raw),
        "+x"(sums[2][1].raw), "+x"(sums[3][0].raw), "+x"(sums[3][1].raw), "+x"(fifth[0].raw), "+x"(fifth[1].raw),
        [left] "+&r"(at.left), [right] "+&r"(at.right), [ahead] "+&r"(at.ahead)
      : [end] "r"(at.right_end), [step] "r"(at.ahead_step), [rows] "i"(Rows)
      : "ymm10", "ymm11", "ymm12", "ymm13", "ymm14", "ymm15", "cc", "memory");
#undef SPRAT_TWO_PAIRS
#undef SPRAT_WEIGHTS
#undef SPRAT_ROW
  // clang-format on
}
#endif

template <bool Paired, int Rows>
HWY_INLINE void sum_tile(Vector (&sums)[Rows][2], const PairedStrip& strip, int64_t tile, const char* ahead,
                         int64_t ahead_step) {
  const PairedRow* notes = strip.notes + tile * tile_rows;
  SPRAT_UNROLL for (int i = 0; i < 2 * Rows; ++i) {
    sums[i / 2][i % 2] =
        Paired ? Neg(load(strip.column_terms + i % 2 * lanes)) - splat(notes[i / 2].terms[i % 2]) : zero();
  }
  const float* left = strip.tiles + tile * tile_rows * strip.depth;
  add_products<Paired>(sums, {left, strip.panel, strip.panel + strip.depth * width, ahead, ahead_step});
  SPRAT_UNROLL for (int i = 0; i < 2 * Rows; ++i) sums[i / 2][i % 2] *= splat(notes[i / 2].unscale);
}

// For a tile with gaps or with rows that are not safe. Each row gets the same bits whichever rows share its tile.
template <int Rows>
HWY_NOINLINE void multiply_odd_tile(const PairedStrip& strip, int64_t tile, int64_t row, const char* ahead,
                                    int64_t ahead_step) {
  const std::span notes(strip.notes + tile * tile_rows, Rows);
  Vector sums[Rows][2];
  Vector plain[Rows][2];
  if (std::ranges::any_of(notes, &PairedRow::safe)) sum_tile<true>(sums, strip, tile, ahead, ahead_step);
  if (!notes[0].tile_safe) sum_tile<false>(plain, strip, tile, ahead, ahead_step);
  SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
    if (!notes[r].safe) std::ranges::copy(plain[r], sums[r]);
  }
  finish_tile(sums, strip.finish, row, 0, strip.rows - row);
}

template <int Rows>
HWY_INLINE void prefetch_rows(const float* matrix, int64_t pitch, int64_t row) {
  SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
    SPRAT_UNROLL for (int64_t column = 0; column < width; column += 16)
        __builtin_prefetch(matrix + (row + r) * pitch + column);
  }
}

template <int Rows>
HWY_INLINE void multiply_tile(const PairedStrip& strip, int64_t tile, int64_t row, int64_t ahead_step) {
  const char* ahead = reinterpret_cast<const char*>(strip.next_panel) + tile * (strip.depth / 4) * ahead_step;
  if (!strip.notes[tile * tile_rows].tile_safe || row + Rows > strip.rows) [[unlikely]] {
    return multiply_odd_tile<Rows>(strip, tile, row, ahead, ahead_step);
  }
  prefetch_rows<Rows>(strip.finish.target, strip.finish.pitch, row);
  if (strip.finish.addend != nullptr) prefetch_rows<Rows>(strip.finish.addend, strip.finish.addend_pitch, row);
  Vector sums[Rows][2];
  sum_tile<true>(sums, strip, tile, ahead, ahead_step);
  finish_tile(sums, strip.finish, row, 0);
}

void multiply(const PairedStrip& strip) {
  const PairedTiling tiling(strip.rows, tile_rows);
  const int64_t ahead_step = 4 * width * static_cast<int64_t>(sizeof(float)) / tiling.count + 1;
  int64_t tile = 0;
  for (; tile < tiling.full; ++tile) multiply_tile<tile_rows>(strip, tile, tile * tile_rows, ahead_step);
  for (; tile < tiling.count; ++tile) multiply_tile<tile_rows - 1>(strip, tile, tiling.first_row(tile), ahead_step);
}

constexpr PairedLeaves leaves{tile_rows, sum_squares, scale_columns, column_terms, pack, multiply};

#endif

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::PairedLeaves& sprat::cpu::paired_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
