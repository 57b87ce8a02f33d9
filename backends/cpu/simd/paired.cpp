#include "backends/cpu/simd/paired.hpp"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/paired.cpp"
#include "backends/cpu/simd/targets.hpp"
// This needs the target.
#include "backends/cpu/simd/paired-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

// The baseline serves CPUs without spare adders.
#if HWY_TARGET != HWY_AVX2 && HWY_TARGET != HWY_AVX3
constexpr PairedLeaves leaves{};
#else

constexpr int steps_a_fetch = 32 / lanes;

// A tile's operands, and what to fetch meanwhile: `ahead_step` bytes for every `steps_a_fetch` of the depth.
struct Cursor {
  const float* left;
  const float* right;
  const float* right_end;
  const char* ahead;
  int64_t ahead_step;
};

// In all of these, a tile is `Vectors` wide, and its panel `Across`.
template <bool Paired, int Across, int Rows, int Vectors>
HWY_INLINE void add_products(Vector (&sums)[Rows][Vectors], Cursor at) {
  constexpr int64_t width = Across * lanes;
  for (; at.right < at.right_end; at.right += paired_chunk * width, at.left += chunk_floats) {
    SPRAT_UNROLL for (int k = 0; k < paired_chunk; k += 2) {
      if (k % steps_a_fetch == 0) {
        prefetch_to_l2(at.ahead);
        if (at.ahead_step > 64) prefetch_to_l2(at.ahead + 64);
        at.ahead += at.ahead_step;
      }
      Vector b[2][Vectors];
      SPRAT_UNROLL for (int i = 0; i < 2 * Vectors; ++i) {
        b[i / Vectors][i % Vectors] = load(at.right + (k + i / Vectors) * width + i % Vectors * lanes);
      }
      SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
        const Vector a0 = splat(at.left[r * paired_chunk + k]);
        const Vector a1 = splat(at.left[r * paired_chunk + k + 1]);
        SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) {
          if (!Paired || !is_pair(k, v)) {
            add_product(sums[r][v], a0, b[0][v]);
            add_product(sums[r][v], a1, b[1][v]);
          } else if (is_negative(k)) {
            add_product(sums[r][v], b[1][v] - a0, a1 - b[0][v]);
          } else {
            add_product(sums[r][v], a0 + b[1][v], a1 + b[0][v]);
          }
        }
      }
    }
  }
}

#if HWY_TARGET == HWY_AVX2
// The same loop. It needs every register, and GCC's spills would cost the whole gain.
template <bool Paired, int Across, int Rows>
  requires(Paired && Across == 2)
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

template <bool Paired, int Across, int Rows, int Vectors>
HWY_INLINE void sum_tile(Vector (&sums)[Rows][Vectors], const PairedStrip& strip, int64_t tile, int64_t ahead_step) {
  const PairedTile& notes = strip.notes[tile];
  SPRAT_UNROLL for (int i = 0; i < Rows * Vectors; ++i) {
    const int v = i % Vectors;
    sums[i / Vectors][v] = Paired && (take_turns || v > 0)
                               ? Neg(load(strip.column_terms + v * lanes)) - splat(notes.terms[v > 0][i / Vectors])
                               : zero();
  }
  const float* left = strip.tiles + tile * tile_rows * strip.depth;
  const char* ahead =
      reinterpret_cast<const char*>(strip.next_panel) + tile * (strip.depth / steps_a_fetch) * ahead_step;
  add_products<Paired, Across>(sums,
                               {left, strip.panel, strip.panel + strip.depth * Across * lanes, ahead, ahead_step});
  SPRAT_UNROLL for (int i = 0; i < Rows * Vectors; ++i) {
    sums[i / Vectors][i % Vectors] *= splat(notes.unscales[i / Vectors]);
  }
}

template <int Rows, int Vectors>
HWY_INLINE void finish_rows(Vector (&sums)[Rows][Vectors], const PairedStrip& strip, int64_t row, int64_t rows) {
  if (strip.columns == Vectors * lanes) return finish_tile(sums, strip.finish, row, 0, rows);
  finish_tile(sums, strip.finish, row, 0, rows, strip.columns % lanes);
}

// For a tile with gaps or with rows that are not safe. Each row gets the same bits whichever rows share its tile.
template <int Rows, int Vectors, int Across>
HWY_NOINLINE void multiply_odd_tile(const PairedStrip& strip, int64_t tile, int64_t row, int64_t ahead_step) {
  const uint32_t unsafe = strip.notes[tile].unsafe_among(Rows);
  Vector sums[Rows][Vectors];
  Vector plain[Rows][Vectors];
  if (std::popcount(unsafe) < Rows) sum_tile<true, Across>(sums, strip, tile, ahead_step);
  if (unsafe != 0) sum_tile<false, Across>(plain, strip, tile, ahead_step);
  SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
    if ((unsafe >> r & 1) != 0) std::ranges::copy(plain[r], sums[r]);
  }
  finish_rows(sums, strip, row, strip.rows - row);
}

template <int Rows, int Vectors>
HWY_INLINE void prefetch_rows(const float* matrix, int64_t pitch, int64_t row) {
  SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
    SPRAT_UNROLL for (int64_t column = 0; column < Vectors * lanes; column += 16)
        __builtin_prefetch(matrix + (row + r) * pitch + column);
  }
}

template <int Rows, int Vectors, int Across>
HWY_INLINE void multiply_tile(const PairedStrip& strip, int64_t tile, int64_t row, int64_t ahead_step) {
  if (strip.notes[tile].unsafe_among(Rows) != 0 || row + Rows > strip.rows) [[unlikely]] {
    return multiply_odd_tile<Rows, Vectors, Across>(strip, tile, row, ahead_step);
  }
  const Finish& finish = strip.finish;
  prefetch_rows<Rows, Vectors>(finish.target, finish.pitch, row);
  if (finish.addend != nullptr) prefetch_rows<Rows, Vectors>(finish.addend, finish.addend_pitch, row);
  Vector sums[Rows][Vectors];
  sum_tile<true, Across>(sums, strip, tile, ahead_step);
  finish_rows(sums, strip, row, Rows);
}

template <int Vectors, int Across = Vectors>
void multiply_panel(const PairedStrip& strip) {
  const PairedTiling tiling(strip.rows, tile_rows);
  const int64_t ahead_step = int64_t{sizeof(float)} * steps_a_fetch * Vectors * lanes / tiling.count + 1;
  int64_t tile = 0;
  for (; tile < tiling.full; ++tile)
    multiply_tile<tile_rows, Vectors, Across>(strip, tile, tile * tile_rows, ahead_step);
  for (; tile < tiling.count; ++tile) {
    multiply_tile<tile_rows - 1, Vectors, Across>(strip, tile, tiling.first_row(tile), ahead_step);
  }
}

// A panel that is too wide for the registers.
template <int Half>
void multiply_halves(const PairedStrip& strip) {
  constexpr int64_t width = Half * lanes;
  PairedStrip half = strip;
  half.columns = width;
  multiply_panel<Half, 2 * Half>(half);
  half.columns = strip.columns - width;
  half.panel += width;
  half.column_terms += width;
  half.next_panel += strip.depth * width;
  half.finish.move(0, width);
  multiply_panel<Half, 2 * Half>(half);
}

void multiply(const PairedStrip& strip) {
  if constexpr (!take_turns) {
    if (strip.columns > most_vectors * lanes) return multiply_halves<2>(strip);
  }
  (strip.columns > 2 * lanes ? multiply_panel<most_vectors> : multiply_panel<2>)(strip);
}

constexpr PairedLeaves leaves{tile_rows, most_vectors, multiply};

#endif

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::PairedLeaves& sprat::cpu::paired_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
