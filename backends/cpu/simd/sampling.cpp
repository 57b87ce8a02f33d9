#include "backends/cpu/simd/sampling.hpp"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/sampling.cpp"
#include "backends/cpu/simd/targets.hpp"
// This needs the target.
#include "backends/cpu/simd/elementary-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprat::cpu::HWY_NAMESPACE {
namespace {

using Coordinates = GridSample::Coordinates;
using Padding = GridSample::Padding;

// Of a vector of points. An offset is negative where nothing is read.
template <int Most>
struct Taps {
  int count;
  hn::Vec<decltype(integers)> offsets[Most];
  Vector weights[Most];
};

using AllTaps = Taps<4 * 4 * 4>;

// Counts elements, and is near the input, or NaN.
HWY_INLINE Vector position_of(const GridSample& op, Vector coordinate, float size, float period) {
  const Vector one = splat(1);
  Vector position = coordinate;
  if (op.coordinates == Coordinates::centres) position = (coordinate + one) * splat(0.5F) * splat(size - 1);
  if (op.coordinates == Coordinates::edges) position = ((coordinate + one) * splat(size) - one) * splat(0.5F);
  if (op.padding != Padding::reflection) return clamp(position, splat(-3), splat(size + 2));
  return AllTrue(floats, Abs(position) < splat(period)) ? position : lane_by_lane(position, splat(period), std::fmod);
}

// As GridSample::spread.
template <int Width>
HWY_INLINE Taps<Width> spread(const GridSample& op, Vector coordinate, Sampling::Axis axis) {
  const auto size = static_cast<float>(axis.size);
  const bool by_centres = op.coordinates == Coordinates::centres;
  const float period = by_centres ? std::max(2 * size - 2, 1.0F) : 2 * size;
  const Vector position = position_of(op, coordinate, size, period);
  const Vector below = Width == 1 ? Round(position) : Floor(position);
  const Vector t = position - below;
  const Vector rest = splat(1) - t;
  const auto near = [](Vector x) SPRAT_INLINE { return (splat(1.25F) * x - splat(2.25F)) * x * x + splat(1); };
  const Vector far = splat(-0.75F) * t * rest;
  const Vector weights[]{splat(1), rest, t, far * rest, near(t), near(rest), far * t};

  Taps<Width> taps;
  Vector sources[Width];
  SPRAT_UNROLL for (int tap = 0; tap < Width; ++tap) {
    Vector& source = sources[tap] = below + splat(Width == 4 ? tap - 1 : tap);
    if (op.padding == Padding::border) source = clamp(source, zero(), splat(size - 1));
    if (op.padding == Padding::reflection) {
      source -= Floor(source / splat(period)) * splat(period);
      source = Min(source, splat(by_centres ? period : period - 1) - source);
    }
    auto is_read = And(source >= zero(), source < splat(size));
    taps.weights[tap] = weights[Width - 1 + tap];
    // Taps that meet become one, or a weight of 0 would turn an infinity into NaN.
    for (int earlier = 0; earlier < tap && op.padding != Padding::zeros; ++earlier) {
      const auto meets = And(is_read, source == sources[earlier]);
      taps.weights[earlier] += IfThenElseZero(meets, taps.weights[tap]);
      is_read = AndNot(meets, is_read);
    }
    taps.weights[tap] = IfThenElseZero(is_read, taps.weights[tap]);
    taps.offsets[tap] = IfThenElse(RebindMask(integers, is_read),
                                   ConvertTo(integers, source) * Set(integers, axis.pitch), Set(integers, -1));
  }
  return taps;
}

template <int Width>
void locate(const Sampling& job, const float* points, int64_t count, AllTaps& all) {
  all.count = 1;
  all.offsets[0] = Zero(integers);
  all.weights[0] = splat(1);
  const auto starts = Min(Iota(integers, 0), Set(integers, static_cast<int32_t>(count - 1))) * Set(integers, job.rank);
  for (int axis = 0; axis < job.rank; ++axis, all.count *= Width) {
    const Vector coordinate = GatherIndex(floats, points + job.op.entry_of(axis, job.rank), starts);
    const Taps<Width> own = spread<Width>(job.op, coordinate, job.axes[axis]);
    for (int i = 0; i < all.count; ++i) {
      const auto offset = all.offsets[i];
      const Vector weight = all.weights[i];
      SPRAT_UNROLL for (int tap = 0; tap < Width; ++tap) {
        const auto unread = BroadcastSignBit(Or(offset, own.offsets[tap]));
        all.offsets[tap * all.count + i] = Or(offset + own.offsets[tap], unread);
        all.weights[tap * all.count + i] = weight * own.weights[tap];
      }
    }
  }
}

void fill_planes(const Sampling& job, const AllTaps& taps, const float* image, int64_t count, float* to) {
  for (int64_t channel = 0; channel < job.channels; ++channel, image += job.channel_pitch, to += job.output_pitch) {
    Vector sum = zero();
    for (int i = 0; i < taps.count; ++i) {
      const auto is_read = RebindMask(floats, taps.offsets[i] >= Zero(integers));
      sum = MulAdd(taps.weights[i], MaskedGatherIndex(is_read, floats, image, taps.offsets[i]), sum);
    }
    store(sum, to, count);
  }
}

void fill_pixels(const Sampling& job, const AllTaps& taps, const float* image, int64_t count, float* to) {
  const auto* offsets = reinterpret_cast<const int32_t*>(taps.offsets);
  const auto* weights = reinterpret_cast<const float*>(taps.weights);
  const int64_t end = taps.count * lanes;
  for (int64_t point = 0; point < count; ++point, to += job.output_pitch) {
    for_vectors(job.channels, [&](int64_t channel, auto used) SPRAT_INLINE {
      Vector sum = zero();
      for (int64_t i = point; i < end; i += lanes) {
        if (offsets[i] >= 0) sum = MulAdd(splat(weights[i]), load(image + offsets[i] + channel, used), sum);
      }
      store(sum, to + channel, used);
    });
  }
}

void sample(const Sampling& job, const float* image, const float* points, int64_t count, float* to) {
  constexpr std::array locate_by_mode{locate<2>, locate<1>, locate<4>};
  AllTaps taps;
  for (int64_t first = 0; first < count; first += lanes) {
    const int64_t some = std::min(lanes, count - first);
    locate_by_mode[static_cast<int>(job.op.mode)](job, points + first * job.rank, some, taps);
    job.is_channels_last ? fill_pixels(job, taps, image, some, to + first * job.output_pitch)
                         : fill_planes(job, taps, image, some, to + first);
  }
}

constexpr SamplingLeaf leaves = sample;

}  // namespace
}  // namespace sprat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
sprat::cpu::SamplingLeaf sprat::cpu::sampling_leaf(Isa isa) { return SPRAT_LEAVES_FOR(isa); }
#endif
