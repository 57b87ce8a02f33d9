// Logarithms, powers, and circular and hyperbolic functions of vectors, for every float.
// The long ones are calls: inlined into each unrolled loop, they would add much code and no speed.

#if defined(SPRAT_ELEMENTARY_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPRAT_ELEMENTARY_INL
#undef SPRAT_ELEMENTARY_INL
#else
#define SPRAT_ELEMENTARY_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include <cmath>
#include <limits>

#include "backends/cpu/simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {

constexpr hn::ScalableTag<double> doubles;
using Doubles = hn::Vec<decltype(doubles)>;

inline HWY_NOINLINE Vector lane_by_lane(Vector x, Vector y, float (*function)(float, float)) {
  HWY_ALIGN float xs[lanes];
  HWY_ALIGN float ys[lanes];
  store(x, xs);
  store(y, ys);
  for (int i = 0; i < lanes; ++i) xs[i] = function(xs[i], ys[i]);
  return load(xs);
}

template <class Step, class... Vectors>
HWY_INLINE Vector in_doubles(Step step, Vectors... arguments) {
#if HWY_TARGET == HWY_SCALAR
  return DemoteTo(floats, step(PromoteTo(doubles, arguments)...));
#else
  const hn::Half<decltype(floats)> half;
  return Combine(floats, DemoteTo(half, step(PromoteUpperTo(doubles, arguments)...)),
                 DemoteTo(half, step(PromoteLowerTo(doubles, arguments)...)));
#endif
}

// Highway's logarithm is defined for finite positive numbers only.
HWY_INLINE Vector log(Vector x) {
  using Limits = std::numeric_limits<float>;
  const Vector beyond = IfThenElse(x < zero(), splat(Limits::quiet_NaN()), x);
  const Vector special = IfThenElse(x == zero(), splat(-Limits::infinity()), beyond);
  return IfThenElse(And(x > zero(), IsFinite(x)), hn::Log(floats, x), special);
}

// The quotient makes up for what the rounding of 1 + x lost.
inline HWY_NOINLINE Vector log1p(Vector x) {
  const Vector sum = splat(1) + x;
  return IfThenElse(Or(sum == splat(1), x == splat(INFINITY)), x, log(sum) * (x / (sum - splat(1))));
}

HWY_INLINE Vector expm1(Vector x) {
  const Vector series = polynomial(x, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040, 1.0F / 40320,
                                   1.0F / 362880, 1.0F / 3628800);
  return IfThenElse(Abs(x) < splat(1), MulAdd(x * x, series, x), exp(x) - splat(1));
}

inline HWY_NOINLINE Vector pow(Vector base, Vector exponent) {
  const auto power = [](Doubles x, Doubles y) SPRAT_INLINE {
    return hn::Exp(doubles, Clamp(y * hn::Log(doubles, x), Set(doubles, -200), Set(doubles, 200)));
  };
  const auto is_usual = And(base > zero(), And(IsFinite(base), IsFinite(exponent)));
  const Vector usual = in_doubles(power, base, exponent);
  if (AllTrue(floats, is_usual)) return usual;
  return IfThenElse(is_usual, usual, lane_by_lane(base, exponent, [](float x, float y) { return std::pow(x, y); }));
}

// Counted in turns, and in double, an angle of up to 2^24 is reduced with all the digits that a float needs.
template <bool Cosine>
HWY_INLINE Vector sine(Vector x) {
  const auto to_quarter_turn = [](Doubles angle) SPRAT_INLINE {
    const Doubles rounder = Set(doubles, 0x1.8p52);
    const Doubles turns = angle * Set(doubles, std::numbers::inv_pi / 2);
    const Doubles part = turns - ((turns + rounder) - rounder);
    const Doubles size = Abs(part);
    const Doubles folded = Cosine ? Set(doubles, 0.25) - size : CopySign(Min(size, Set(doubles, 0.5) - size), part);
    return folded * Set(doubles, 2 * std::numbers::pi);
  };
  const Vector angle = in_doubles(to_quarter_turn, x);
  const Vector square = angle * angle;
  const Vector series =
      polynomial(square, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880, -1 / 39916800.0F, 1 / 6227020800.0F);
  const Vector near = clamp(MulAdd(angle * square, series, angle), splat(-1), splat(1));
  const auto is_near = Abs(x) < splat(0x1p24F);
  if (AllTrue(floats, is_near)) return near;
  return IfThenElse(is_near, near,
                    lane_by_lane(x, x, [](float a, float) { return Cosine ? std::cos(a) : std::sin(a); }));
}

inline HWY_NOINLINE Vector sin(Vector x) { return sine<false>(x); }
inline HWY_NOINLINE Vector cos(Vector x) { return sine<true>(x); }
HWY_INLINE Vector tan(Vector x) { return sin(x) / cos(x); }

inline HWY_NOINLINE Vector asin(Vector x) { return hn::Asin(floats, x); }
inline HWY_NOINLINE Vector acos(Vector x) { return hn::Acos(floats, x); }
inline HWY_NOINLINE Vector atan(Vector x) { return hn::Atan(floats, x); }

// (e^size + sign * e^-size) / 2, which is finite a little longer than e^size is.
inline HWY_NOINLINE Vector hyperbolic(Vector size, float sign) {
  const auto is_large = size > splat(64);
  const Vector half = exp(size - IfThenElseZero(is_large, splat(1))) *
                      IfThenElse(is_large, splat(std::numbers::e_v<float> / 2), splat(0.5F));
  return half + splat(sign / 4) / half;
}

HWY_INLINE Vector cosh(Vector x) { return hyperbolic(Abs(x), 1); }

inline HWY_NOINLINE Vector sinh(Vector x) {
  const Vector square = x * x;
  const Vector near = MulAdd(x * square, polynomial(square, 1.0F / 6, 1.0F / 120, 1.0F / 5040, 1.0F / 362880), x);
  return IfThenElse(square < splat(1), near, CopySign(hyperbolic(Abs(x), -1), x));
}

// log(1 + `excess`), which far from zero is log(2 x). There `excess` may have overflowed.
HWY_INLINE Vector area(Vector x, Vector excess) {
  const auto is_far = x > splat(0x1p30F);
  return log1p(IfThenElse(is_far, x, excess)) + IfThenElseZero(is_far, splat(std::numbers::ln2_v<float>));
}

inline HWY_NOINLINE Vector asinh(Vector x) {
  const Vector square = x * x;
  return CopySign(area(Abs(x), Abs(x) + square / (splat(1) + Sqrt(splat(1) + square))), x);
}

inline HWY_NOINLINE Vector acosh(Vector x) {
  const Vector above = x - splat(1);
  return area(x, MulAdd(Sqrt(above), Sqrt(x + splat(1)), above));
}

inline HWY_NOINLINE Vector atanh(Vector x) {
  const Vector size = Abs(x);
  return CopySign(splat(0.5F) * log1p((size + size) / (splat(1) - size)), x);
}

}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
