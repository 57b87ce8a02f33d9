// Convolution as a matrix product whose rows are the input pixels, read in place.

#include "ops/windows/conv.hpp"

#include "backends/cpu/amx.hpp"
#include "backends/cpu/copy.hpp"
#include "backends/cpu/gemm.hpp"
#include "backends/cpu/has_onednn.hpp"
#include "backends/cpu/image.hpp"
#include "backends/cpu/multiplicand.hpp"
#include "backends/cpu/sweep.hpp"
#include "backends/cpu/winograd.hpp"
#include "ops/core/counted.hpp"

namespace sprat::cpu {
namespace {

// A copy, channels last, with the pads written out.
View padded(Binder& binder, const View& input, const Window& window) {
  Extents extents = input.extents;
  for (int axis = 0; axis < window.rank(); ++axis)
    extents[2 + axis] += window.pads_before[axis] + window.pads_after[axis];
  const View copy = binder.temporary(Element::f32, extents, channels_last(input.rank()));
  Strided inside = copy;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t before = window.pads_before[axis];
    const int64_t size = input.extents[2 + axis];
    for (const Strided& pad :
         {inside.sliced(2 + axis, 0, before), inside.sliced(2 + axis, before + size, window.pads_after[axis])}) {
      binder.copy(zeros(pad.extents), copy.as(pad));
    }
    inside = inside.sliced(2 + axis, before, size);
  }
  binder.copy(input, copy.as(inside));
  return copy;
}

class Pixels final : public GemmRows {
 public:
  Pixels(Binder& binder, const Conv& conv) : image_(arrange(binder, conv)), zeros_(image_.channels) {
    groups = conv.groups;
    rows = image_.pixels();
    segments = image_.taps();
  }

  const WindowedImage& image() const { return image_; }

  void locate(const float* source, int64_t /*batch*/, Interval pixels, const float** starts,
              float* /*room*/) const override {
    if (image_.is_pointwise() && matrix.buffer != nullptr) {
      rows_of(source + pixels.begin * matrix.columns, matrix.columns, pixels.size(), 0, starts);
    } else {
      image_.locate(source, pixels, zeros_.data(), starts);
    }
  }

  Interval reads(Interval pixels) const override { return image_.reads(pixels); }

 private:
  WindowedImage arrange(Binder& binder, const Conv& conv) {
    constexpr int64_t short_run = 8;
    const Extents extents = binder.facts()[0].shape.extents();
    const Extents order = channels_last(extents.rank());
    Window window = conv.window.resolved(extents);
    if (conv.groups > 1 || extents[1] >= short_run || window.kernel.back() == 1 || window.dilations.back() > 1) {
      input = binder.input(0, order, Fit::lanes);
      matrix = matrix_of(input, order, extents[1]);
      return {input, window, binder.output_extents()};
    }
    // With few channels, one tap is too short a run for the leaves. Once the pads are written out, a whole row of the
    // kernel is one run, and counts as one tap.
    const Extents no_pads(window.rank(), 0);
    const bool has_pads = window.pads_before != no_pads || window.pads_after != no_pads;
    input = has_pads ? padded(binder, binder.input(0), window) : binder.input(0, order, Fit::dense);
    window.pads_before = window.pads_after = no_pads;
    WindowedImage image(input, window, binder.output_extents());
    image.channels *= std::exchange(image.across.taps, 1);
    return image;
  }

  WindowedImage image_;
  CountedVector<float> zeros_;
};

void bind_conv(Binder& binder, const Cpu& cpu, const Conv& conv, PackedMatrices weights,
               const std::optional<Program>& program, Winograd* winograd) {
  auto pixels = std::make_unique<Pixels>(binder, conv);
  weights.shape.meets_zeros |= pixels->image().reads_many_pads();
  const Extents order = channels_last(binder.output_extents().rank());
  if (suits_amx(cpu, *pixels, weights.shape)) {
    return add_amx_product(binder, "conv", cpu, std::move(pixels), weights, program, order);
  }
  Epilogue epilogue(cpu.isa, binder, program, {order});
  // Winograd's algorithm comes first if it seems faster. Otherwise it comes second, where only tuning gets to it.
  const int winograd_way = winograd == nullptr ? -1 : static_cast<int>(!winograd->seems_faster(pixels->image()));
  binder.choose(winograd != nullptr ? 3 : gemm_ways(weights), [&](int way) {
    if (way == winograd_way) {
      if (!winograd->is_safe(pixels->image())) return false;
      binder.add(winograd->task(pixels->input, pixels->image(), std::move(epilogue), binder.threads()));
    } else {
      const PackedMatrices right = for_way(weights, winograd != nullptr ? way / 2 : way);
      binder.add(gemm_task("conv", cpu, binder.threads(), std::move(pixels), right, std::move(epilogue)));
    }
    return true;
  });
}

}  // namespace

Offer conv_kernel(const Problem& problem, Device& device) {
  const auto* conv = problem.as_f32<Conv>();
  if (conv == nullptr) return {};
  if (conv->window.rank() > 3) return Decline{"more than three spatial axes"};
  const bool is_depthwise = conv->groups > 1 && problem.inputs[1].shape[0] == conv->groups;
  if (has_onednn && conv->window.rank() == 3 && is_depthwise) return Decline{"a depthwise volume would use one lane"};
  const Multiplicand filters(device, problem, as_filters(conv->groups));
  std::shared_ptr<Winograd> winograd;
  if (filters.constant() && conv->groups == 1 && !problem.plain_arithmetic) {
    const auto winograd_of = [&](const Multiplicand& packed) {
      return (conv->window.rank() == 1 ? signal_winograd : image_winograd)(device, (*packed.constant())[0],
                                                                           conv->window);
    };
    winograd = winograd_of(filters);
    if (winograd && filters.constant()->shape.is_bfloat) {  // It would magnify the error of rounding, so it keeps f32.
      winograd = winograd_of({device, problem, as_filters(1), Multiplicand::Products::plain});
    }
  }
  return filters.step(
      [=, &cpu = device.cpu, op = *conv, program = problem.epilogue](Binder& binder, const PackedMatrices& right) {
        bind_conv(binder, cpu, op, right, program, winograd.get());
      });
}

const Registered<Kernel> kernels{{"cpu-conv", conv_kernel}};

}  // namespace sprat::cpu
