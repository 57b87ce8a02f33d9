#include "backends/cpu/simd/planes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/planes.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

// One vector of each of a few lines, which share their weights.
template <int Lines, class Count>
HWY_INLINE void convolve(const PlaneWindows& plane, int64_t line, int64_t start, const float* weights, Count count) {
  Vector sums[Lines];
  SPRAT_UNROLL for (Vector& sum : sums) sum = zero();
  for (const int64_t tap : plane.taps) {
    const Vector weight = load(std::exchange(weights, weights + plane.period));
    const float* input = plane.input + line * plane.input_pitch + start + tap;
    SPRAT_UNROLL for (int i = 0; i < Lines; ++i) sums[i] = MulAdd(weight, load(input + i * plane.input_pitch), sums[i]);
  }
  SPRAT_UNROLL for (int i = 0; i < Lines; ++i) store(sums[i], plane.target + (line + i) * plane.length + start, count);
}

template <int Lines>
void convolve_lines(const PlaneWindows& plane, int64_t line) {
  for (; line + Lines <= plane.lines; line += Lines) {
    int64_t phase = 0;
    for_vectors(plane.length, [&](int64_t start, auto count) SPRAT_INLINE {
      convolve<Lines>(plane, line, start, plane.weights + phase, count);
      phase = phase + lanes == plane.period ? 0 : phase + lanes;
    });
  }
  if constexpr (Lines > 1) convolve_lines<Lines / 2>(plane, line);
}

void convolve_plane(const PlaneWindows& plane) { convolve_lines<7>(PlaneWindows(plane), 0); }

constexpr PlaneLeaf leaves = convolve_plane;

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
sprat::cpu::PlaneLeaf sprat::cpu::plane_leaf(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
