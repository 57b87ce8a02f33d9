#include "backends/cpu/simd/transpose.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/transpose.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

// Takes both as runs of `Run` lanes, and swaps the odd runs of `a` with the even ones of `b`.
template <int Run>
HWY_INLINE void swap_runs(Vector& a, Vector& b) {
  const Vector x = a;
  if constexpr (Run == 1) {
    a = InterleaveEven(floats, x, b);
    b = InterleaveOdd(floats, x, b);
  } else if constexpr (Run == lanes / 2) {
    a = ConcatLowerLower(floats, b, x);
    b = ConcatUpperUpper(floats, b, x);
  } else if constexpr (Run == 2) {
    const hn::ScalableTag<double> twos;
    a = BitCast(floats, InterleaveLower(twos, BitCast(twos, x), BitCast(twos, b)));
    b = BitCast(floats, InterleaveUpper(twos, BitCast(twos, x), BitCast(twos, b)));
  } else {
    a = InterleaveEvenBlocks(floats, x, b);
    b = InterleaveOddBlocks(floats, x, b);
  }
}

template <int Run = 1>
HWY_INLINE void transpose_square(Vector (&square)[lanes]) {
  SPRAT_UNROLL for (int i = 0; i < lanes; ++i) {
    if ((i & Run) == 0) swap_runs<Run>(square[i], square[i + Run]);
  }
  if constexpr (2 * Run < lanes) transpose_square<2 * Run>(square);
}

// The last square along each axis overlaps the one before it.
void transpose(const Transposition& given) {
  const Transposition all = given;
  const hn::ScalableTag<uint8_t> bytes;
  for (int64_t down = 0; down < all.rows; down += lanes) {
    for (int64_t across = 0; across < all.columns; across += lanes) {
      const int64_t row = std::min(down, all.rows - lanes);
      const int64_t column = std::min(across, all.columns - lanes);
      const auto* from = reinterpret_cast<const uint8_t*>(all.from) + column * all.from_pitch + row * 4;
      auto* to = reinterpret_cast<uint8_t*>(all.to) + row * all.to_pitch + column * 4;
      Vector square[lanes];
      SPRAT_UNROLL for (int i = 0; i < lanes; ++i) square[i] = BitCast(floats, LoadU(bytes, from + i * all.from_pitch));
      transpose_square(square);
      SPRAT_UNROLL for (int i = 0; i < lanes; ++i) StoreU(BitCast(bytes, square[i]), bytes, to + i * all.to_pitch);
    }
  }
}

constexpr TransposeLeaf leaves{lanes, transpose};

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::TransposeLeaf& sprat::cpu::transpose_leaf(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
