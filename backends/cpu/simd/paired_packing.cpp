// Prepares both operands of a paired product.

#include "backends/cpu/simd/paired.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/paired_packing.cpp"
#include "backends/cpu/simd/targets.hpp"
// This needs the target.
#include "backends/cpu/simd/paired-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_AVX2 && HWY_TARGET != HWY_AVX3
constexpr PairedPackers leaves{};
#else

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

void column_terms(const float* panel, int64_t depth, int64_t width, float* terms) {
  for (int v = 0; v < width / lanes; ++v) {
    Vector sum = zero();
    for (const float* rows = panel; rows < panel + depth * width; rows += paired_chunk * width) {
      SPRAT_UNROLL for (int k = 0; k < paired_chunk; k += 2) {
        const float* b = rows + k * width + v * lanes;
        if (is_pair(k, v)) sum = MulAdd(is_negative(k) ? Neg(load(b)) : load(b), load(b + width), sum);
      }
    }
    store(sum, terms + v * lanes);
  }
}

// It holds either a chunk of one row, or a float for each row of a tile.
constexpr hn::FixedTag<float, paired_chunk> chunk;
using Chunk = hn::Vec<decltype(chunk)>;
static_assert(PairedTile::most_rows == paired_chunk);

using RowVectors = std::array<Vector, PairedTile::most_rows>;

// For each row, the sum of the lanes that `weigh` makes of its vector. Every row's are added in the same order.
HWY_INLINE Chunk add_lanes(const RowVectors& rows, auto weigh) {
  const auto of_two = [&](int r) SPRAT_INLINE {
    const Vector a = weigh(rows[r]);
    const Vector b = r + 1 < tile_rows ? weigh(rows[r + 1]) : a;
    return BitCast(hn::ScalableTag<double>(), InterleaveLower(floats, a, b) + InterleaveUpper(floats, a, b));
  };
  const auto of_four = [&](int r) SPRAT_INLINE {
    const hn::ScalableTag<double> twos;
    const auto a = of_two(r);
    const auto b = r + 2 < tile_rows ? of_two(r + 2) : a;
    const Vector sums = BitCast(floats, InterleaveLower(twos, a, b)) + BitCast(floats, InterleaveUpper(twos, a, b));
#if HWY_TARGET == HWY_AVX3
    return LowerHalf(chunk, sums) + UpperHalf(chunk, sums);
#else
    return sums;
#endif
  };
  const Chunk low = of_four(0);
  const Chunk high = of_four(4);
  return ConcatLowerLower(chunk, high, low) + ConcatUpperUpper(chunk, high, low);
}

// The rows of one tile, over a stretch of the depth.
struct TileRows {
  const RowTable& left;
  int64_t first;
  int64_t segment;  // In which the stretch begins, after `skip` of it.
  int64_t skip;
  int64_t depth;

  // Calls `body(starts, count)` on each run of these rows. The last row stands in for those that a last tile lacks.
  template <int Rows>
  HWY_INLINE void for_runs(int first_row, auto body) const {
    const float* const* table = left.starts + segment * left.rows;
    for (int64_t rest = depth, k = skip; rest > 0; table += left.rows, k = 0) {
      const float* starts[Rows];
      SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
        starts[r] = table[std::min(first + first_row + r, left.rows - 1)] + left.skip + k;
      }
      const int64_t count = std::min(rest, left.depth - k);
      body(starts, count);
      rest -= count;
    }
  }
};

// Each product of a pair is in two lanes, so counts twice.
struct RowSums {
  RowVectors products;
  RowVectors squared_products;
  RowVectors energy;  // What a plain product's squared terms add up to, in typical weights.
};

// From row `First` on, as many at a time as the registers hold.
template <int First = 0>
HWY_INLINE void sum_rows(const TileRows& tile, const float* loudness, RowSums& sums) {
  constexpr int rows = std::min(tile_rows - First, registers / 4 - 1);
  SPRAT_UNROLL for (int r = First; r < First + rows; ++r) {
    sums.products[r] = sums.squared_products[r] = sums.energy[r] = zero();
  }
  const float* run_loudness = loudness;
  tile.for_runs<rows>(First, [&](const float* const* starts, int64_t count) SPRAT_INLINE {
    for_vectors(count, [&](int64_t k, auto used) SPRAT_INLINE {
      const Vector weights = load(run_loudness + k, used);
      SPRAT_UNROLL for (int r = First; r < First + rows; ++r) {
        const Vector x = load(starts[r - First] + k, used);
        const Vector product = x * Reverse2(floats, x);
        sums.products[r] += product;
        add_product(sums.squared_products[r], product, product);
        add_product(sums.energy[r], x * weights, x * weights);
      }
    });
    run_loudness += count;
  });
  if constexpr (First + rows < tile_rows) sum_rows<First + rows>(tile, loudness, sums);
}

constexpr hn::RebindToUnsigned<decltype(chunk)> bits;

// The power of two nearest to the square root.
HWY_INLINE Chunk rough_root(Chunk x) {
  return BitCast(chunk, hn::ShiftLeft<23>(hn::ShiftRight<24>(BitCast(bits, x) + Set(bits, 128U << 23))));
}

HWY_INLINE Chunk reciprocal_of_power(Chunk power_of_two) {
  return BitCast(chunk, Set(bits, 254U << 23) - BitCast(bits, power_of_two));
}

// For each lane, what its product a0 a1 counts for in a row's term for this vector.
constexpr std::array<float, lanes> term_weights(int vector) {
  std::array<float, lanes> weights{};
  for (int lane = 0; lane < lanes; lane += 2) {
    if (is_pair(lane % paired_chunk, vector)) weights[lane] = is_negative(lane % paired_chunk) ? -1 : 1;
  }
  return weights;
}

// A row is safe if its terms a0 a1 are not much larger than the products that are wanted. That fails for NaN and
// infinity, for rows of zeros, and for an outlier that meets small weights.
HWY_INLINE void judge_rows(const RowSums& sums, float typical_square, float per_unit_energy, PairedTile& notes) {
  constexpr float most_excess = 24;  // In squares, where 1 is usual.
  static constexpr std::array weights{term_weights(0), term_weights(1)};
  const auto plainly = [](Vector x) SPRAT_INLINE { return x; };
  const Chunk energy = add_lanes(sums.energy, plainly);
  const Chunk unscale = rough_root(energy * Set(chunk, per_unit_energy));
  const Chunk square = unscale * unscale;
  const Chunk limit = Set(chunk, most_excess * typical_square) * energy * square;
  const auto safe = And(And(energy > Set(chunk, 0x1p-50F), energy < Set(chunk, 0x1p50F)),
                        add_lanes(sums.squared_products, plainly) <= limit);
  SPRAT_UNROLL for (int v = take_turns ? 0 : 1; v < 2; ++v) {
    const Chunk terms = add_lanes(sums.products, [&](Vector x) SPRAT_INLINE { return x * load(weights[v].data()); });
    StoreU(terms * reciprocal_of_power(square), chunk, notes.terms[v].data());
  }
  StoreU(IfThenElse(safe, unscale, Set(chunk, 1)), chunk, notes.unscales.data());
  notes.unsafe_rows = ~BitsFromMask(chunk, safe);
}

HWY_INLINE void copy_scaled(const TileRows& tile, const PairedTile& notes, float* to) {
  HWY_ALIGN float factors[paired_chunk];
  Store(reciprocal_of_power(LoadU(chunk, notes.unscales.data())), chunk, factors);
  Chunk scales[tile_rows];
  SPRAT_UNROLL for (int r = 0; r < tile_rows; ++r) scales[r] = Set(chunk, factors[r]);
  tile.for_runs<tile_rows>(0, [&](const float* const* starts, int64_t count) SPRAT_INLINE {
    for (int64_t k = 0; k < count; k += paired_chunk, to += chunk_floats) {
      SPRAT_UNROLL for (int r = 0; r < tile_rows; ++r) {
        StoreU(LoadU(chunk, starts[r] + k) * scales[r], chunk, to + r * paired_chunk);
      }
    }
  });
}

// Such as pads. Their pairs leave only rounding errors, which an unscale of zero removes.
HWY_NOINLINE void admit_rows_of_zeros(const float* tile, int64_t depth, PairedTile& notes) {
  for (int r = 0; r < tile_rows; ++r) {
    bool is_zero = (notes.unsafe_rows >> r & 1) != 0;
    for (int64_t k = 0; k < depth && is_zero; k += paired_chunk) {
      is_zero = AllTrue(chunk, LoadU(chunk, tile + k * tile_rows + r * paired_chunk) == Zero(chunk));
    }
    if (!is_zero) continue;
    notes.unscales[r] = 0;
    notes.unsafe_rows &= ~(1U << r);
  }
}

void pack_rows(const RowTable& given, const PairedStretch& stretch, float* tiles, PairedTile* notes) {
  const RowTable left = given;
  const float per_unit_energy = 1 / (stretch.energy * stretch.typical_square);
  const PairedTiling tiling(left.rows, tile_rows);
  TileRows rows{left, 0, stretch.depth.begin / left.depth, stretch.depth.begin % left.depth, stretch.depth.size()};
  for (int64_t tile = 0; tile < tiling.count; ++tile) {
    rows.first = tiling.first_row(tile);
    RowSums sums;
    sum_rows(rows, stretch.loudness, sums);
    judge_rows(sums, stretch.typical_square, per_unit_energy, notes[tile]);
    float* packed = tiles + tile * tile_rows * rows.depth;
    copy_scaled(rows, notes[tile], packed);
    if (notes[tile].unsafe_among(tile_rows) != 0) admit_rows_of_zeros(packed, rows.depth, notes[tile]);
  }
}

constexpr PairedPackers leaves{sum_squares, scale_columns, column_terms, pack_rows};

#endif

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::PairedPackers& sprat::cpu::paired_packers(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
