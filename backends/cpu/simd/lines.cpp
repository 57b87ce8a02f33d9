#include "backends/cpu/simd/lines.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/lines.cpp"
#include "backends/cpu/simd/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR  // Highway compiles that target too, but it is never chosen.

// `pick(start, sources)` reads one tap. A `Taps` of 0 stands for any, and 1 has no weights.
template <int Taps>
HWY_INLINE void blend_taps(LineBlend job, const float* line, float* to, auto pick) {
  const auto next = [&]() SPRAT_INLINE {
    job.sources += lanes;
    return pick(line + *job.starts++, LoadU(integers, job.sources - lanes));
  };
  for_vectors(job.count, [&](int64_t i, auto count) SPRAT_INLINE {
    if (Taps == 1) return store(next(), to + i, count);
    Vector sum = zero();
    for (int64_t tap = 0; tap < (Taps > 0 ? Taps : job.taps); ++tap, job.weights += lanes) {
      sum = MulAdd(load(job.weights), next(), sum);
    }
    store(sum, to + i, count);
  });
}

void blend(const LineBlend& job, const float* line, float* to) {
  const auto with = [&](auto pick) SPRAT_INLINE {
    if (job.weights == nullptr) return blend_taps<1>(job, line, to, pick);
    job.taps == 2 ? blend_taps<2>(job, line, to, pick) : blend_taps<0>(job, line, to, pick);
  };
  if (job.vectors_read == 1) {
    with([](const float* start, auto sources)
             SPRAT_INLINE { return TableLookupLanes(load(start), IndicesFromVec(floats, sources)); });
  } else if (job.vectors_read == 2) {
    with([](const float* start, auto sources) SPRAT_INLINE {
      return TwoTablesLookupLanes(floats, load(start), load(start + lanes), IndicesFromVec(floats, sources));
    });
  } else {
    with([](const float* start, auto sources) SPRAT_INLINE { return GatherIndex(floats, start, sources); });
  }
}

// `read(first)` gives floats that lie a stride apart.
HWY_INLINE void pool_windows(LineWindows job, const float* line, float* to, auto read) {
  for_vectors(job.count, [&](int64_t i, auto count) SPRAT_INLINE {
    const float* first = line + i * job.stride;
    Vector result = read(first);
    if (job.scales == nullptr) {
      for (int64_t tap = 1; tap < job.taps; ++tap) result = larger(result, read(first + tap * job.dilation));
    } else {
      for (int64_t tap = 1; tap < job.taps; ++tap) result += read(first + tap * job.dilation);
      result *= load(job.scales + i, count);
    }
    store(result, to + i, count);
  });
}

void pool(const LineWindows& job, const float* line, float* to) {
  if (job.stride == 1) {
    pool_windows(job, line, to, [](const float* first) SPRAT_INLINE { return load(first); });
  } else if (job.stride == 2) {
    pool_windows(job, line, to,
                 [](const float* first) SPRAT_INLINE { return ConcatEven(floats, load(first + lanes), load(first)); });
  } else {
    const auto steps = Iota(integers, 0) * Set(integers, static_cast<int32_t>(job.stride));
    pool_windows(job, line, to, [&](const float* first) SPRAT_INLINE { return GatherIndex(floats, first, steps); });
  }
}

constexpr LineLeaves leaves{blend, pool, lanes};

#endif

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const sprat::cpu::LineLeaves& sprat::cpu::line_leaves(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
