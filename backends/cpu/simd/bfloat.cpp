#include "backends/cpu/simd/bfloat.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/bfloat.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3

constexpr hn::ScalableTag<uint16_t> bits;

// To the nearest, with ties to even: all of `first`, then all of `second`. Highway's AVX-512 lacks the instruction.
HWY_INLINE hn::Vec<decltype(bits)> rounded(Vector first, Vector second) {
  hn::Vec<decltype(bits)> both;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both.raw) : "v"(first.raw), "v"(second.raw));
  return both;
}

void round_rows(const RowTable& given, float* pairs, int64_t pitch) {
  const RowTable left = given;
  for (int64_t row = 0; row < left.rows; ++row) {
    auto* to = reinterpret_cast<uint16_t*>(pairs + row * pitch);
    for (int64_t segment = 0; segment < left.segments; ++segment, to += left.depth) {
      const float* from = left.starts[segment * left.rows + row] + left.skip;
      int64_t k = 0;
      for (; k + 2 * lanes <= left.depth; k += 2 * lanes)
        StoreU(rounded(load(from + k), load(from + k + lanes)), bits, to + k);
      if (const int64_t rest = left.depth - k; rest > 0) {
        const Vector second = rest > lanes ? load(from + k + lanes, rest - lanes) : zero();
        StoreU(rounded(load(from + k, rest), second), bits, to + k);
      }
    }
  }
}

void pair_rows(const float* even, const float* odd, float* pairs, int64_t count) {
  for (int64_t i = 0; i < count; i += lanes) {
    const auto both = InterleaveWholeLower(bits, rounded(load(even + i), zero()), rounded(load(odd + i), zero()));
    store(BitCast(floats, both), pairs + i);
  }
}

constexpr BfloatLeaves leaves{round_rows, pair_rows};

#else
[[maybe_unused]] constexpr BfloatLeaves leaves{};
#endif

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::BfloatLeaves& sprat::cpu::bfloat_leaves() { return SPRAT_LEAVES_FOR(Isa::avx512); }
#endif
