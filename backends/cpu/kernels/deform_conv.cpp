// DeformConv as a matrix product whose rows are sampled a block at a time, and multiplied while in the cache.

#include <limits>

#include "backends/cpu/gemm.hpp"
#include "backends/cpu/image.hpp"
#include "backends/cpu/multiplicand.hpp"
#include "backends/cpu/simd/taps.hpp"
#include "ops/core/counted.hpp"
#include "ops/sampling/deform.hpp"

namespace sprat::cpu {
namespace {

// Each row is [taps, channels].
class Samples final : public GemmRows {
 public:
  Samples(Binder& binder, const DeformConv& op, Isa isa, const View& x)
      : sample_(tap_leaves(isa).sample),
        image_(x, op.window, binder.output_extents()),
        offset_groups_(op.offset_groups),
        offsets_(binder.input(2, all_axes(4), Fit::lanes)),
        zeros_(image_.channels) {
    if (count_of({image_.down.input + 2, image_.across.input + 2}) > std::numeric_limits<int32_t>::max()) {
      fail(ErrorCode::too_large, "DeformConv takes images of fewer than 2^31 pixels, not {}", spatial(x.extents));
    }
    if (op.masked) mask_ = binder.input(3, all_axes(4), Fit::lanes);
    input = x;
    rows = image_.pixels();
    groups = op.groups;
    segments = groups == 1 ? 1 : image_.taps();
    room_floats = image_.taps() * image_.channels;
  }

  void locate(const float* source, int64_t /*batch*/, Interval pixels, const float** starts,
              float* room) const override {
    for (int64_t segment = 0; segment < segments; ++segment) {
      rows_of(room + segment * image_.channels, room_floats, pixels.size(), 0, starts + segment * pixels.size());
    }
    const int64_t width = image_.across.output;
    for (int64_t pixel = pixels.begin; pixel < pixels.end && room_floats > 0;) {
      const int64_t line = pixel / width;
      const Interval run{pixel - line * width, std::min(width, pixels.end - line * width)};
      sample_run(source, line / image_.down.output, line % image_.down.output, run,
                 room + (pixel - pixels.begin) * room_floats);
      pixel += run.size();
    }
  }

 private:
  void sample_run(const float* source, int64_t image, int64_t y, Interval run, float* room) const {
    const Slide& down = image_.down;
    const Slide& across = image_.across;
    const auto entries = [&](const View& view, int64_t channel) {
      return view.data() + image * view.strides[0] + channel * view.strides[1] + y * view.strides[2] + run.begin;
    };
    DeformedTap tap{.height = static_cast<int32_t>(down.input),
                    .width = static_cast<int32_t>(across.input),
                    .pixel_pitch = across.input > 1 ? across.pitch : down.pitch,
                    .zeros = zeros_.data(),
                    .channels = image_.channels / offset_groups_,
                    .stride = static_cast<float>(across.stride),
                    .outputs = run.size(),
                    .target_pitch = room_floats};
    int64_t number = 0;
    for (int64_t channel = 0; channel < image_.channels; channel += tap.channels) {
      tap.image = source + image * image_.image_pitch + channel;
      tap.target = room + channel;
      for (int64_t tap_y = 0; tap_y < down.taps; ++tap_y) {
        tap.y = static_cast<float>(down.position(y, tap_y));
        for (int64_t tap_x = 0; tap_x < across.taps; ++tap_x, ++number, tap.target += image_.channels) {
          tap.x = static_cast<float>(across.position(run.begin, tap_x));
          tap.offsets_down = entries(offsets_, 2 * number);
          tap.offsets_across = entries(offsets_, 2 * number + 1);
          tap.mask = mask_ ? entries(*mask_, number) : nullptr;
          sample_(tap);
        }
      }
    }
  }

  decltype(TapLeaves::sample) sample_;
  WindowedImage image_;
  int64_t offset_groups_;
  View offsets_;
  std::optional<View> mask_;
  CountedVector<float> zeros_;
};

Offer deform_conv_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as_f32<DeformConv>();
  if (op == nullptr) return {};
  const Multiplicand filters(device, problem, as_filters(op->groups));
  return filters.step(
      [&cpu = device.cpu, op = *op, program = problem.epilogue](Binder& binder, const PackedMatrices& right) {
        auto rows = std::make_unique<Samples>(binder, op, cpu.isa, binder.input(0, channels_last(4), Fit::rows));
        add_product(binder, "deform conv", cpu, std::move(rows), right, program, channels_last(4));
      });
}

const Registered<Kernel> kernels{{"cpu-deform-conv", deform_conv_kernel}};

}  // namespace
}  // namespace sprat::cpu
