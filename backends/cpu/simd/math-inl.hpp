// Transcendental functions of vectors. The polynomials are minimax fits, good to 2e-7 or better.

#if defined(SPRAT_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPRAT_MATH_INL
#undef SPRAT_MATH_INL
#else
#define SPRAT_MATH_INL
#endif

#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {

// The coefficients ascend.
template <class... Higher>
HWY_INLINE Vector polynomial(Vector x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(lowest);
  } else {
    return MulAdd(polynomial(x, higher...), x, splat(lowest));
  }
}

// Adding this rounds a float to an integer n, and leaves n + 127 in the low bits of the sum.
constexpr float exponent_rounder = 0x1.8p23F + 127;

// 2^n from such a sum: 0 for n = -127, infinity for n = 128.
HWY_INLINE Vector power_of_two(Vector rounded) {
  return BitCast(floats, hn::ShiftLeft<23>(BitCast(integers, rounded)));
}

// 2^x, for x from -0.5 to 0.5.
HWY_INLINE Vector power_of_fraction(Vector x) {
  return polynomial(x, 1.0F, 0.693147004F, 0.240222424F, 0.0555073395F, 0.00967151765F, 0.00132647355F);
}

// `addend` + 2^(x * scale), where that product is from -127 to 128.
HWY_INLINE Vector add_power(Vector addend, Vector x, float scale) {
  const Vector rounded = MulAdd(x, splat(scale), splat(exponent_rounder));
  const Vector fraction = MulSub(x, splat(scale), rounded - splat(exponent_rounder));
  return MulAdd(power_of_fraction(fraction), power_of_two(rounded), addend);
}

// For x of at most 0. It gives 0 below -87.7, a little early. Its relative error grows with x, but stays well below
// what x's own rounding causes.
HWY_INLINE Vector quick_exp(Vector x) {
  return add_power(zero(), at_least(x, splat(-88)), std::numbers::log2e_v<float>);
}

// Right down to the subnormals and up to the largest float, since it reduces and scales in two steps each.
HWY_INLINE Vector exp(Vector x) {
  x = clamp(x, splat(-105), splat(89));
  const Vector rounder = splat(exponent_rounder);
  const Vector log2e = splat(std::numbers::log2e_v<float>);
  const Vector n = MulAdd(x, log2e, rounder) - rounder;
  const Vector rest = NegMulAdd(n, splat(-2.12194440e-4F), NegMulAdd(n, splat(0.693359375F), x));  // x - n ln 2
  const Vector half = MulAdd(n, splat(0.5F), rounder);
  return power_of_fraction(rest * log2e) * power_of_two(half) * power_of_two(n - (half - rounder) + rounder);
}

// numerator / (1 + e^-x)
HWY_INLINE Vector times_sigmoid(Vector numerator, Vector x) {
  return numerator / add_power(splat(1), clamp(x, splat(-89), splat(88)), -std::numbers::log2e_v<float>);
}

// With t = e^(-2 |x|) - 1, its size is -t / (t + 2). The 1 is never added to a small power, which would lose digits.
HWY_INLINE Vector tanh(Vector x) {
  const Vector scale = splat(-2 * std::numbers::log2e_v<float>);
  const Vector size = at_most(Abs(x), splat(10));
  const Vector rounded = MulAdd(size, scale, splat(exponent_rounder));
  const Vector fraction = MulSub(size, scale, rounded - splat(exponent_rounder));
  const Vector slope =
      polynomial(fraction, 0.693147182F, 0.240226492F, 0.0555035733F, 0.00961823761F, 0.00133907353F, 0.000154035122F);
  const Vector power = power_of_two(rounded);
  const Vector t = MulAdd(slope, fraction * power, power - splat(1));
  return CopySign(t / (t + splat(2)), x);
}

// The most that `normal_tail` takes. The tail is 0 there.
constexpr float normal_tail_end = 13;

// The standard normal distribution's mass above `x`, which is 0 or more.
HWY_INLINE Vector normal_tail(Vector x) {
  const Vector log2 = polynomial(x, -1.0F, -1.15112185F, -0.459041536F, -0.0530276597F, 0.00782349985F,
                                 -0.000689340115F, 2.38614793e-05F);
  const Vector rounded = log2 + splat(exponent_rounder);
  return power_of_fraction(log2 - (rounded - splat(exponent_rounder))) * power_of_two(rounded);
}

HWY_INLINE Vector erf(Vector x) {
  const Vector size = Abs(x);
  const Vector near =
      x * polynomial(x * x, 1.12837911F, -0.376125515F, 0.112824552F, -0.0267914589F, 0.00503217382F, -0.000620321312F);
  const Vector tail = normal_tail(at_most(size * splat(std::numbers::sqrt2_v<float>), splat(normal_tail_end)));
  return IfThenElse(size < splat(0.875F), near, CopySign(NegMulAdd(splat(2), tail, splat(1)), x));
}

HWY_INLINE Vector gelu(Vector x) {
  const Vector size = at_most(Abs(x), splat(normal_tail_end));
  return NegMulAdd(size, normal_tail(size), at_least(x, zero()));
}

HWY_INLINE Vector gelu_tanh(Vector x) {
  constexpr float scale = 1.59576912F;  // 2 sqrt(2 / pi), since (1 + tanh y) / 2 is sigmoid(2 y).
  return times_sigmoid(x, x * MulAdd(x * x, splat(scale * 0.044715F), splat(scale)));
}

}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
