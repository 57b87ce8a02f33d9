// The vector type of the instruction set being compiled, and the steps that leaves share.

#if defined(SPRAT_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPRAT_VECTOR_INL
#undef SPRAT_VECTOR_INL
#else
#define SPRAT_VECTOR_INL
#endif

#include "backends/cpu/simd/finish.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> floats;
constexpr hn::ScalableTag<int32_t> integers;
constexpr int64_t lanes = hn::MaxLanes(floats);
constexpr int registers = HWY_ARCH_X86 && lanes < 16 ? 16 : 32;
using Vector = hn::Vec<decltype(floats)>;

HWY_INLINE Vector splat(float x) { return Set(floats, x); }
HWY_INLINE Vector zero() { return Zero(floats); }

// Keeps the sum in its own register. Given the intrinsic, GCC moves a full tile's sums around until it must spill.
HWY_INLINE void add_product(Vector& sum, Vector a, Vector b) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = MulAdd(a, b, sum);
#endif
}

HWY_INLINE void prefetch_to_l2(const void* address) { __builtin_prefetch(address, 0, 2); }

// `count` is `lanes` itself, as a type, or the fewer that end a row.
using Whole = std::integral_constant<int64_t, lanes>;

HWY_INLINE Vector load(const float* from, Whole /*count*/ = {}) { return LoadU(floats, from); }
HWY_INLINE Vector load(const float* from, int64_t count) { return LoadN(floats, from, count); }
HWY_INLINE void store(Vector v, float* to, Whole /*count*/ = {}) { StoreU(v, floats, to); }

// By halves, since AVX2's masked store takes some 40 operations on AMD.
template <class Tag>
HWY_INLINE void store_part(Tag tag, hn::Vec<Tag> v, float* to, int64_t count) {
  if constexpr (lanes == 16 || hn::MaxLanes(Tag{}) == 1) {
    StoreN(v, tag, to, count);
  } else {
    const hn::Half<Tag> half;
    constexpr int64_t half_lanes = hn::MaxLanes(half);
    if (count < half_lanes) return store_part(half, LowerHalf(half, v), to, count);
    StoreU(LowerHalf(half, v), half, to);
    if (count > half_lanes) store_part(half, UpperHalf(half, v), to + half_lanes, count - half_lanes);
  }
}
HWY_INLINE void store(Vector v, float* to, int64_t count) { store_part(floats, v, to, count); }

// Calls `body(start, count)` for each vector of a row.
template <class Body>
HWY_INLINE void for_vectors(int64_t size, Body body) {
  int64_t i = 0;
  for (; i + lanes <= size; i += lanes) body(i, Whole{});
  if (i < size) body(i, size - i);
}

// These keep an `x` that is NaN: x86's maximum and minimum give their second operand then.
HWY_INLINE Vector at_least(Vector x, Vector low) { return HWY_ARCH_X86 ? Max(low, x) : IfThenElse(x < low, low, x); }
HWY_INLINE Vector at_most(Vector x, Vector high) { return HWY_ARCH_X86 ? Min(high, x) : IfThenElse(x > high, high, x); }
HWY_INLINE Vector clamp(Vector x, Vector low, Vector high) { return at_most(at_least(x, low), high); }

// NaN if either is.
HWY_INLINE Vector larger(Vector a, Vector b) { return Or(Max(a, b), VecFromMask(floats, IsEitherNaN(a, b))); }
HWY_INLINE Vector smaller(Vector a, Vector b) { return Or(Min(a, b), VecFromMask(floats, IsEitherNaN(a, b))); }

// Finishes and stores a tile of sums whose first is at (row, column). Only the first `rows` rows exist, and only
// `count` lanes of each row's last vector.
template <int Rows, int Vectors, class Count = Whole>
HWY_INLINE void finish_tile(Vector (&sums)[Rows][Vectors], const Finish& finish, int64_t row, int64_t column,
                            int64_t rows = Rows, Count count = {}) {
  const auto each = [&](auto step) SPRAT_INLINE {
    SPRAT_UNROLL for (int r = 0; r < Rows; ++r) {
      SPRAT_UNROLL for (int v = 0; v < Vectors - 1; ++v) step(sums[r][v], r, v * lanes, Whole{});
      step(sums[r][Vectors - 1], r, (Vectors - 1) * lanes, count);
    }
  };
  SPRAT_UNROLL for (const float* scale : finish.scales) {
    if (scale == nullptr) continue;
    each([&](Vector& sum, int, int64_t c, auto used) SPRAT_INLINE { sum *= load(scale + column + c, used); });
  }
  if (finish.addend != nullptr) {
    const int64_t pitch = finish.addend_pitch;
    const float* addend = finish.addend + row * pitch + column;
    each([&](Vector& sum, int r, int64_t c, auto used) SPRAT_INLINE {
      if (r < rows) sum += load(addend + r * pitch + c, used);
    });
  }
  // The rest takes one sum at a time to memory, so that stores overlap arithmetic and the next tile starts sooner.
  Vector biases[Vectors];
  SPRAT_UNROLL for (int v = 0; v < Vectors; ++v) {
    const float* bias = finish.bias + column + v * lanes;
    biases[v] = finish.bias == nullptr ? splat(-0.0F) : (v + 1 < Vectors ? load(bias) : load(bias, count));
  }
  const int64_t pitch = finish.pitch;
  float* target = finish.target + row * pitch + column;
  const auto store_all = [&](auto limit) SPRAT_INLINE {
    each([&](Vector& sum, int r, int64_t c, auto used) SPRAT_INLINE {
      if (r < rows) store(limit(sum + biases[c / lanes]), target + r * pitch + c, used);
    });
  };
  if (!finish.has_low) return store_all([](Vector x) SPRAT_INLINE { return x; });
  const Vector low = splat(finish.low);
  if (!finish.has_high) return store_all([=](Vector x) SPRAT_INLINE { return at_least(x, low); });
  store_all([=, high = splat(finish.high)](Vector x) SPRAT_INLINE { return clamp(x, low, high); });
}

}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
