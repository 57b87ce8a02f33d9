// 1-D and 2-D convolution with one filter for each channel.

#include "backends/cpu/simd/depthwise.hpp"

#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/image.hpp"
#include "backends/cpu/panels.hpp"

#include "backends/cpu/simd/gemm.hpp"
#include "backends/cpu/sweep.hpp"
#include "backends/depthwise.hpp"

namespace sprat::cpu {
namespace {

// Panels of one vector's width, whose depth is the taps.
Panels pack_filters(Device& device, const Tensor& weights) {
  return *device.weights.shared(weights, "depthwise", [&] {
    const int64_t lanes = device.cpu.gemm->lanes;
    const int64_t channels = weights.extents()[0];
    Panels filters{.depth = weights.count() / channels, .columns = channels, .width = lanes, .lanes = lanes};
    filters.data = reinterpret_cast<float*>(device.weights.allocate(filters.floats())->data);
    filters.fill({0, filters.depth}, {0, filters.count()}, weights.bytes(), 1, filters.depth);
    weights.evict();
    return filters;
  });
}

class Depthwise final : public Sweep {
 public:
  Depthwise(Binder& binder, const Cpu& cpu, const Window& window, const Panels& filters,
            const std::optional<Program>& program)
      : input_(binder.input(0, channels_last(window.rank() + 2), Fit::lanes)),
        image_(input_, window, binder.output_extents()),
        filters_(filters),
        epilogue_(cpu.isa, binder, program, {channels_last(input_.rank())}),
        window_{image_.across.taps, image_.across.stride, image_.across.dilation, image_.across.pad},
        leaf_(depthwise_leaf(cpu.isa, window_, image_.across.output)) {
    source = matrix_of(input_, channels_last(input_.rank()), image_.channels);
    target = epilogue_.matrix();
    grain = image_.across.output;
    const int64_t floats_a_window_row = image_.down.taps * image_.across.input * image_.channels;
    const int64_t fitting = cpu.l2_bytes / 8 / static_cast<int64_t>(sizeof(float));
    strips_ = std::min(divide_up(floats_a_window_row, fitting), divide_up(grain, strip_grain));
    cycles = flops() / 16 + static_cast<double>(target.rows * target.columns) * epilogue_.cycles_an_element();
  }

  double flops() const { return 2 * static_cast<double>(image_.pixels() * image_.channels * image_.taps()); }
  Interval reads(Interval pixels) const override { return image_.reads(pixels); }

  void run(Interval pixels, Ends ends, std::byte* /*scratch*/) const override {
    const float* images = ends.source != nullptr ? ends.source : input_.data();
    const Finish finish = epilogue_.finish(ends.target);
    for (int64_t strip = 0; strip < strips_; ++strip) {
      const Interval across = share_of(grain, strip, strips_, strip_grain);
      for (int64_t line = pixels.begin / grain; line < pixels.end / grain; ++line) {
        convolve(images, line, across, finish);
      }
    }
  }

 private:
  static constexpr int64_t strip_grain = 8;

  void convolve(const float* images, int64_t line, Interval across, const Finish& finish) const {
    const Slide& down = image_.down;
    const int64_t y = line % down.output;
    const Interval taps = down.taps_inside(y);
    RowWindow window = window_;
    window.pad -= across.begin * window.stride;
    leaf_({.input = images + line / down.output * image_.image_pitch + down.position(y, taps.begin) * down.pitch,
           .row_pitch = down.dilation * down.pitch,
           .pixel_pitch = image_.across.pitch,
           .rows = taps.size(),
           .input_width = image_.across.input,
           .window = window,
           .weights = filters_.data + taps.begin * window_.taps * filters_.width,
           .weights_pitch = filters_.depth * filters_.width,
           .width = across.size(),
           .channels = image_.channels,
           .finish = finish.at(line * grain + across.begin, 0)});
    epilogue_.complete(finish, across.shifted(line * grain), {0, image_.channels});
  }

  View input_;
  WindowedImage image_;
  Panels filters_;
  Epilogue epilogue_;
  RowWindow window_;
  DepthwiseLeaf leaf_;
  int64_t strips_;  // A wide image is cut up, so that the lines under a window are still in L2 for the next.
};

}  // namespace

Offer depthwise_kernel(const Problem& problem, Device& device) {
  const auto* conv = problem.as_f32<Conv>();
  if (conv == nullptr || conv->groups == 1) return {};
  if (const auto refusal = why_not_depthwise(*conv, problem.inputs[1])) return Decline{*refusal};
  return Step{[&cpu = device.cpu, window = conv->window, filters = pack_filters(device, problem.inputs[1].constant),
               program = problem.epilogue](Binder& binder) {
                const auto sweep = std::make_shared<Depthwise>(binder, cpu, window, filters, program);
                binder.add(sweep_task({"depthwise", sweep->flops()}, sweep));
              },
              InputSet{0b10}};
}

}  // namespace sprat::cpu
