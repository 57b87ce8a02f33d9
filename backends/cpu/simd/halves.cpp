#include "backends/cpu/simd/halves.hpp"

#include "ops/core/element.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/halves.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::Rebind<hwy::float16_t, decltype(floats)> halves;
// Without the instructions, Highway's emulation leaves overflow and NaN undefined.
constexpr bool has_instructions = HWY_TARGET != HWY_SSE2;

void widen(const std::byte* from, std::byte* to, int64_t count) {
  auto* target = reinterpret_cast<float*>(to);
  int64_t i = 0;
  for (; has_instructions && i + lanes <= count; i += lanes) {
    store(PromoteTo(floats, LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from) + i)), target + i);
  }
  for (; i < count; ++i) target[i] = reinterpret_cast<const Half*>(from)[i];
}

void narrow(const std::byte* from, std::byte* to, int64_t count) {
  const auto* source = reinterpret_cast<const float*>(from);
  int64_t i = 0;
  for (; has_instructions && i + lanes <= count; i += lanes) {
    StoreU(DemoteTo(halves, load(source + i)), halves, reinterpret_cast<hwy::float16_t*>(to) + i);
  }
  for (; i < count; ++i) reinterpret_cast<Half*>(to)[i] = static_cast<Half>(source[i]);
}

constexpr HalfLeaves leaves{widen, narrow};

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::HalfLeaves& sprat::cpu::half_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
