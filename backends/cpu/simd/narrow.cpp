#include "backends/cpu/simd/narrow.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/narrow.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToUnsigned<decltype(floats)> words;
constexpr int64_t vector_bytes = lanes * sizeof(float);
constexpr int64_t line_bytes = 64;

// A reader walks through a ribbon. `start` enters a block, and `step` calls `use(i, weights)` for the next `count`
// positions along the depth, which are `positions` unless the block ends. The weights are not scaled yet.

// A code stays where it is in its word. Masked out together with an exponent that makes its lowest bit worth 1, it is
// a float that exceeds the code by a power of two. One exact subtraction takes away both that and the zero point.
template <int Bits, bool Fractional>
class CodeReader {
 public:
  static constexpr int positions = 32 / Bits;
  static constexpr int64_t step_bytes = vector_bytes;

  HWY_INLINE explicit CodeReader(const Ribbon& ribbon) : has_zero_points_(ribbon.has_zero_points) {
    set_zero_points(splat(ribbon.zero_point));
  }

  HWY_INLINE const std::byte* start(const std::byte* block) {
    scales_ = reinterpret_cast<const float*>(block);
    if (!has_zero_points_) return block + vector_bytes;
    set_zero_points(load(scales_ + lanes));
    return block + 2 * vector_bytes;
  }

  template <class Use>
  HWY_INLINE void step(const std::byte* at, int64_t count, Use use) const {
    const auto word = Load(words, reinterpret_cast<const uint32_t*>(at));
    auto low = Or(word, Set(words, 0x7F800000));
    auto high = Or(hn::ShiftRight<16>(word), Set(words, 0x7F800000));
#if HWY_ARCH_X86
    asm("" : "+v"(low.raw), "+v"(high.raw));  // Or else GCC sets the exponent once for each code.
#endif
    SPRAT_UNROLL for (int i = 0; i < positions; ++i) {
      if (i >= count) return;
      const int place = i % in_half;
      const auto half = i < in_half ? low : high;
      const auto mask = Set(words, power_bits(place) | ((1U << Bits) - 1) << (place * Bits));
      const Vector centred = BitCast(floats, And(half, mask)) - excess_[place];
      use(i, Fractional ? centred - zero_points_ : centred);
    }
  }

  HWY_INLINE Vector scaled(Vector x) const { return x * load(scales_); }

 private:
  static constexpr int in_half = positions / 2;
  static constexpr uint32_t power_bits(int place) { return (127U + 23 - place * Bits) << 23; }

  HWY_INLINE void set_zero_points(Vector zero_points) {
    zero_points_ = zero_points;
    SPRAT_UNROLL for (int place = 0; place < in_half; ++place) {
      const Vector power = BitCast(floats, Set(words, power_bits(place)));
      excess_[place] = Fractional ? power : power + zero_points;
    }
  }

  Vector excess_[in_half];
  Vector zero_points_;
  const float* scales_ = nullptr;
  bool has_zero_points_;
};

template <class Narrow>
class HalfReader {
 public:
  static constexpr int positions = 4;
  static constexpr int64_t step_bytes = positions * lanes * sizeof(Narrow);

  explicit HalfReader(const Ribbon& /*ribbon*/) {}

  HWY_INLINE const std::byte* start(const std::byte* block) { return block; }

  template <class Use>
  HWY_INLINE void step(const std::byte* at, int64_t count, Use use) const {
    SPRAT_UNROLL for (int i = 0; i < positions; ++i) {
      if (i >= count) return;
      const hn::Rebind<Narrow, decltype(floats)> halves;
      Vector weights = PromoteTo(floats, LoadU(halves, reinterpret_cast<const Narrow*>(at) + i * lanes));
      if constexpr (HWY_TARGET == HWY_SSE2 && std::is_same_v<Narrow, hwy::float16_t>) {
        // Highway's emulation takes infinity and NaN for large numbers.
        weights = Or(weights, IfThenElseZero(Abs(weights) >= splat(65536), hn::Inf(floats)));
      }
      use(i, weights);
    }
  }

  HWY_INLINE Vector scaled(Vector x) const { return x; }
};

// Calls `use(position, i, weights)` for each position of the ribbon, and `end_block()` after each block.
template <class Reader, class Use, class End>
HWY_INLINE void walk(const Ribbon& ribbon, Reader& reader, int64_t ahead, Use use, End end_block) {
  const std::byte* block = ribbon.data;
  for (int64_t k = 0; k < ribbon.depth; block += ribbon.block_bytes) {
    const int64_t end = std::min(k + ribbon.block_depth, ribbon.depth);
    const auto use_next = [&](int i, Vector weights) SPRAT_INLINE { use(k, i, weights); };
    const std::byte* at = reader.start(block);
    prefetch_to_l2(block + ahead);
    for (; k + Reader::positions <= end; k += Reader::positions, at += Reader::step_bytes) {
      SPRAT_UNROLL for (int64_t byte = 0; byte < Reader::step_bytes; byte += line_bytes) {
        prefetch_to_l2(at + ahead + byte);
      }
      reader.step(at, Reader::positions, use_next);
    }
    if (k < end) [[unlikely]] {
      reader.step(at, end - k, use_next);
      k = end;
    }
    end_block();
  }
}

template <class Reader, int Rows>
void multiply(const float* const* starts, const Ribbon& given, const Finish& finish, int64_t columns) {
  // Far enough to cover the memory's latency. The next ribbon follows this one, and the next step's weights the last.
  constexpr int64_t ahead = 4096;
  // Each row's sum is split, so that four products are under way at once.
  constexpr int chains = Rows == 1 ? 4 : (Rows == 2 || registers > 16 ? 2 : 1);
  const Ribbon ribbon = given;
  Reader reader(ribbon);
  const float* rows[Rows];
  Vector totals[Rows][1];
  Vector sums[Rows][chains];
  SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
    rows[r] = starts[r];
    totals[r][0] = zero();
    SPRAT_UNROLL for (Vector& sum : sums[r]) sum = zero();
  }
  const auto add_products = [&](int64_t k, int i, Vector weights) SPRAT_INLINE {
    SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
      sums[r][i % chains] = MulAdd(splat(rows[r][k + i]), weights, sums[r][i % chains]);
    }
  };
  walk(ribbon, reader, ahead, add_products, [&]() SPRAT_INLINE {
    SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
      Vector sum = std::exchange(sums[r][0], zero());
      SPRAT_UNROLL for (int c = 1; c < chains; ++c) sum += std::exchange(sums[r][c], zero());
      totals[r][0] += reader.scaled(sum);
    }
  });
  if (columns == lanes) [[likely]] {
    finish_tile(totals, finish, 0, 0);
  } else {
    finish_tile(totals, finish, 0, 0, Rows, columns);
  }
}

template <class Reader>
void widen(const Ribbon& given, float* target, int64_t pitch, int64_t ahead) {
  const Ribbon ribbon = given;
  Reader reader(ribbon);
  const auto put = [&](int64_t /*k*/, int /*i*/, Vector weights)
                       SPRAT_INLINE { store(reader.scaled(weights), std::exchange(target, target + pitch)); };
  walk(ribbon, reader, ahead, put, [] {});
}

template <class Reader>
constexpr NarrowLeaves::Coded coded{
    {multiply<Reader, 1>, multiply<Reader, 2>, multiply<Reader, 3>, multiply<Reader, 4>}, widen<Reader>};

constexpr NarrowLeaves leaves{{coded<CodeReader<4, false>>, coded<CodeReader<8, false>>, coded<CodeReader<4, true>>,
                               coded<CodeReader<8, true>>, coded<HalfReader<hwy::float16_t>>,
                               coded<HalfReader<hwy::bfloat16_t>>}};

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::NarrowLeaves& sprat::cpu::narrow_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
