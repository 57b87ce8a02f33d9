// 1-D and 2-D convolution whose filters each read one channel.

#include "backends/cpu/simd/depthwise.hpp"

#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/gradients/gradients.hpp"
#include "backends/cpu/image.hpp"
#include "backends/cpu/panels.hpp"

#include "backends/cpu/simd/gemm.hpp"
#include "backends/cpu/sweep.hpp"
#include "ops/pointwise/subnormals.hpp"
#include "ops/windows/conv.hpp"

namespace sprat::cpu {
namespace {

// Panels of one vector's width, whose depth is the taps.
Panels filter_shape(const Cpu& cpu, const Extents& weights) {
  const int64_t lanes = cpu.gemm->lanes;
  return {.depth = count_of(spatial(weights)), .columns = weights[0], .width = lanes, .lanes = lanes};
}

void fill(const Panels& filters, const std::byte* weights, bool flipped = false) {
  const std::byte* first = weights + (flipped ? (filters.depth - 1) * sizeof(float) : 0);
  filters.fill({0, filters.depth}, {0, filters.count()}, first, flipped ? -1 : 1, filters.depth);
}

PackedMatrices pack_filters(Device& device, const Tensor& weights) {
  const Panels shape = filter_shape(device.cpu, weights.extents());
  const auto pack = [&](float* floats, std::span<float>) {
    fill(shape.at(floats), weights.bytes());
    if (!is_faint(weights)) clear_subnormals({floats, floats + shape.floats()});
    weights.evict();
  };
  return {shape, &device.weights.pack(weights, "depthwise", {shape.floats()}, pack).buffer};
}

PackedMatrices pack_filters_each_run(Binder& binder, const Cpu& cpu, bool flipped = false) {
  const View weights = binder.input(1, all_axes(binder.facts()[1].rank()), Fit::dense);
  const Panels shape = filter_shape(cpu, weights.extents);
  const PackedMatrices filters{shape, binder.floats({shape.floats()}).buffer};
  binder.add({.kernel = "pack", .run = [=](const Workspace&) { fill(filters[0], weights.bytes(), flipped); }});
  return filters;
}

// Channels last, and each repeated for every filter that reads it.
View input_by_filter(Binder& binder) {
  const View given = binder.input(0);
  const Extents order = channels_last(given.rank());
  Extents extents = given.extents;
  extents[1] = binder.output_extents()[1];
  if (extents == given.extents) return binder.input(0, order, Fit::lanes);
  View repeats = given;
  repeats.extents.insert(repeats.extents.begin() + 2, extents[1] / given.extents[1]);
  repeats.strides.insert(repeats.strides.begin() + 2, 0);
  const View copy = binder.temporary(Element::f32, extents, order);
  binder.copy(repeats, copy.as(copy.reshaped(repeats.extents).value()));
  return copy;
}

class Depthwise final : public Sweep {
 public:
  Depthwise(Binder& binder, const Cpu& cpu, const Window& window, const PackedMatrices& filters,
            const std::optional<Program>& program)
      : input_(input_by_filter(binder)),
        image_(input_, window, binder.output_extents()),
        filters_(filters),
        epilogue_(cpu.isa, binder, program, {channels_last(input_.rank())}),
        window_{image_.across.taps, image_.across.stride, image_.across.dilation, image_.across.pad},
        leaves_(depthwise_leaves(cpu.isa, window_, image_.across.output)) {
    source = matrix_of(input_, channels_last(input_.rank()), image_.channels);
    target = epilogue_.matrix();
    grain = image_.across.output;
    const int64_t floats_a_window_row = image_.down.taps * image_.across.input * image_.channels;
    const int64_t fitting = cpu.l2_bytes / 8 / static_cast<int64_t>(sizeof(float));
    strips_ = std::clamp<int64_t>(divide_up(floats_a_window_row, fitting), 1, divide_up(grain, strip_grain));
    cycles = flops() / 16 + static_cast<double>(target.rows * target.columns) * epilogue_.cycles_an_element();
  }

  double flops() const { return 2 * static_cast<double>(image_.pixels() * image_.channels * image_.taps()); }
  Interval reads(Interval pixels) const override { return image_.reads(pixels); }

  void run(Interval pixels, Ends ends, std::byte* /*scratch*/) const override {
    const float* images = ends.source != nullptr ? ends.source : input_.data();
    const Finish finish = epilogue_.finish(ends.target);
    for (int64_t strip = 0; strip < strips_; ++strip) {
      const Interval across = share_of(grain, strip, strips_, strip_grain);
      for (Interval lines{pixels.begin / grain, pixels.end / grain}; lines.size() > 0;) {
        lines.begin += convolve(images, lines, across, finish);
      }
    }
  }

 private:
  static constexpr int64_t strip_grain = 8;

  // Takes the first line or two, and returns how many.
  int64_t convolve(const float* images, Interval lines, Interval across, const Finish& finish) const {
    const Slide& down = image_.down;
    const int64_t y = lines.begin % down.output;
    const Interval own = down.taps_inside(y);
    const Interval shared{std::max<int64_t>(own.begin, 1), own.end};
    const bool takes_two = leaves_.two_lines != nullptr && down.stride == 1 && down.dilation == 1 && lines.size() > 1 &&
                           y + 1 < down.output && shared.size() > 0;
    const Interval taps = takes_two ? shared : own;
    RowWindow window = window_;
    window.pad -= across.begin * window.stride;
    (takes_two ? leaves_.two_lines : leaves_.one_line)(
        {.input = images + lines.begin / down.output * image_.image_pitch + down.position(y, taps.begin) * down.pitch,
         .row_pitch = down.dilation * down.pitch,
         .pixel_pitch = image_.across.pitch,
         .rows = taps.size(),
         .input_width = image_.across.input,
         .window = window,
         .weights = filters_[0].data + taps.begin * window_.taps * filters_.shape.width,
         .weights_pitch = filters_.shape.depth * filters_.shape.width,
         .width = across.size(),
         .channels = image_.channels,
         .finish = finish.at(lines.begin * grain + across.begin, 0),
         .line_pixels = grain,
         .has_row_above = own.begin == 0,
         .has_row_below = down.position(y, down.taps) < down.input});
    const int64_t count = takes_two ? 2 : 1;
    for (int64_t line = lines.begin; line < lines.begin + count; ++line) {
      epilogue_.complete(finish, across.shifted(line * grain), {0, image_.channels});
    }
    return count;
  }

  View input_;
  WindowedImage image_;
  PackedMatrices filters_;
  Epilogue epilogue_;
  RowWindow window_;
  DepthwiseLeaves leaves_;
  int64_t strips_;  // A wide image is cut up, so that the lines under a window are still in L2 for the next.
};

void bind_depthwise(Binder& binder, const Cpu& cpu, const Window& window, const PackedMatrices& filters,
                    const std::optional<Program>& program) {
  const auto sweep = std::make_shared<Depthwise>(binder, cpu, window, filters, program);
  binder.add(sweep_task({"depthwise", sweep->flops()}, sweep));
}

}  // namespace

void bind_flipped_depthwise(Binder& binder, const Cpu& cpu, Window window) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    window.pads_before[axis] = window.span(axis) - 1 - window.pads_before[axis];
  }
  bind_depthwise(binder, cpu, window, pack_filters_each_run(binder, cpu, true), {});
}

Offer depthwise_kernel(const Problem& problem, Device& device) {
  constexpr int64_t most_filters = 8;  // Of a channel. More fill the vectors of a matrix product.
  const auto* conv = problem.as_f32<Conv>();
  if (conv == nullptr || conv->groups == 1) return {};
  const Fact& weights = problem.inputs[1];
  if (conv->window.rank() > 2) return Decline{"more than two spatial axes"};
  if (weights.shape[1] != 1) return Decline{"a group has several channels"};
  if (at_most(weights.shape[0], most_filters * conv->groups) != true) return Decline{"a channel has many filters"};
  const auto packed = weights.constant ? std::optional(pack_filters(device, weights.constant)) : std::nullopt;
  return Step{[packed, &cpu = device.cpu, window = conv->window, program = problem.epilogue](Binder& binder) {
                bind_depthwise(binder, cpu, window, packed ? *packed : pack_filters_each_run(binder, cpu), program);
              },
              InputSet{packed ? 0b10U : 0}};
}

const Registered<Kernel> kernels{{"cpu-depthwise", depthwise_kernel, Preference::first}};

}  // namespace sprat::cpu
