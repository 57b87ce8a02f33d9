#include "backends/cpu/simd/pointwise.hpp"

#include <array>
#include <cmath>

#include "ops/pointwise/scalar.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/pointwise.cpp"
#include "backends/cpu/simd/targets.hpp"
// This needs the target.
#include "backends/cpu/simd/elementary-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

// A whole half would carry the float just below a half up to 1.
HWY_INLINE Vector round_away(Vector x) { return Trunc(x + CopySign(splat(0x1.FFFFFEp-2F), x)); }

template <Function F>
HWY_INLINE Vector compute(Vector x, Vector y, Vector alpha, Vector beta) {
  // clang-format off
  switch (F) {
    case Function::abs: return Abs(x);
    case Function::neg: return Neg(x);
    case Function::floor: return Floor(x);
    case Function::ceil: return Ceil(x);
    case Function::round: return Round(x);
    case Function::sign: return IfThenElse(Abs(x) > zero(), CopySign(splat(1), x), x);
    case Function::sin: return sin(x);
    case Function::cos: return cos(x);
    case Function::tan: return tan(x);
    case Function::asin: return asin(x);
    case Function::acos: return acos(x);
    case Function::atan: return atan(x);
    case Function::sinh: return sinh(x);
    case Function::cosh: return cosh(x);
    case Function::asinh: return asinh(x);
    case Function::acosh: return acosh(x);
    case Function::atanh: return atanh(x);
    case Function::expm1: return expm1(x);
    case Function::log1p: return log1p(x);
    case Function::sqrt: return Sqrt(x);
    case Function::exp: return exp(x);
    case Function::log: return log(x);
    case Function::erf: return erf(x);
    case Function::tanh: return tanh(x);
    case Function::sigmoid: return times_sigmoid(splat(1), x);
    case Function::softplus: return at_least(x, zero()) + hn::Log1p(floats, exp(Neg(Abs(x))));
    case Function::silu: return times_sigmoid(x, x);
    case Function::gelu: return gelu(x);
    case Function::gelu_tanh: return gelu_tanh(x);
    case Function::clamp: return clamp(x, alpha, beta);
    case Function::leaky_relu: return IfThenElse(x < zero(), alpha * x, x);
    case Function::hard_sigmoid: return clamp(MulAdd(alpha, x, beta), zero(), splat(1));
    case Function::hard_swish: return x * clamp(MulAdd(alpha, x, beta), zero(), splat(1));
    case Function::add: return x + y;
    case Function::sub: return x - y;
    case Function::mul: return x * y;
    case Function::div: return x / y;
    case Function::div_round: return round_away(x / y);
    case Function::mod: return lane_by_lane(x, y, scalar::floored_remainder<float>);
    case Function::fmod: return lane_by_lane(x, y, scalar::truncated_remainder<float>);
    case Function::pow: return pow(x, y);
    case Function::max: return larger(x, y);
    case Function::min: return smaller(x, y);
    default: __builtin_unreachable();
  }
  // clang-format on
}

template <Function F, bool MaySplat>
void apply(const PointwiseBlock& given) {
  const PointwiseBlock block = given;  // Stores cannot change a copy, so its fields stay in registers.
  const Vector alpha = splat(block.alpha);
  const Vector beta = splat(block.beta);
  for (int64_t row = 0; row < block.rows; ++row) {
    const auto read = [&](const Operand& operand, int64_t i, auto count) SPRAT_INLINE {
      const float* start = operand.data + row * operand.pitch;
      return MaySplat && operand.splat ? splat(*start) : load(start + i, count);
    };
    float* target = block.target + row * block.pitch;
    const auto result = [&](int64_t i, auto count) SPRAT_INLINE {
      const Vector x = read(block.a, i, count);
      return compute<F>(x, F >= Function::add ? read(block.b, i, count) : x, alpha, beta);
    };
    // A polynomial is one long chain. The compiler interleaves several, to keep the multipliers busy.
    constexpr int together = 4;
    int64_t done = 0;
    for (; done + together * lanes <= block.columns; done += together * lanes) {
      Vector results[together];
      SPRAT_UNROLL for (int v = 0; v < together; ++v) results[v] = result(done + v * lanes, Whole{});
      SPRAT_UNROLL for (int v = 0; v < together; ++v) store(results[v], target + done + v * lanes);
    }
    for_vectors(block.columns - done,
                [&](int64_t i, auto count) SPRAT_INLINE { store(result(done + i, count), target + done + i, count); });
  }
}

template <Function F>
void apply(const PointwiseBlock& block) {
  block.a.splat || block.b.splat ? apply<F, true>(block) : apply<F, false>(block);
}

template <size_t... F>
constexpr std::array<PointwiseLeaf, sizeof...(F)> all_leaves(std::index_sequence<F...> /*functions*/) {
  return {apply<static_cast<Function>(F)>...};
}

constexpr auto leaves = all_leaves(std::make_index_sequence<static_cast<size_t>(Function::min) + 1>());

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
sprat::cpu::PointwiseLeaf sprat::cpu::pointwise_leaf(Isa isa, Function function) {
  return SPRAT_LEAVES_FOR(isa).at(static_cast<size_t>(function));
}
#endif
