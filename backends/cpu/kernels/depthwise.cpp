// 1-D and 2-D convolution with one filter for each channel.

#include "backends/cpu/simd/depthwise.hpp"

#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/image.hpp"
#include "backends/cpu/panels.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/gemm.hpp"
#include "ops/conv.hpp"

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

void bind_depthwise(Binder& binder, Isa isa, const Window& window, const Panels& filters, const std::optional<Program>& program) {
  const Extents order = channels_last(binder.output_extents().rank());
  const WindowedImage image(binder.input(0, order, Fit::lanes), window, binder.output_extents());
  const Epilogue epilogue(isa, binder, program, {order});
  const RowWindow row_window{image.across.taps, image.across.stride, image.across.dilation, image.across.pad};
  const DepthwiseLeaf leaf = depthwise_leaf(isa, row_window, image.across.output);
  const auto outputs = static_cast<double>(image.pixels() * image.channels);
  const double flops = 2 * outputs * static_cast<double>(image.taps());

  binder.add({.kernel = "depthwise", .flops = flops, .run = [=](const Workspace& workspace) {
                const Finish finish = epilogue.finish();
                const Slide& down = image.down;
                const int64_t width = image.across.output;
                const auto convolve = [&](int64_t line) {
                  const int64_t y = line % down.output;
                  const Interval taps = down.taps_inside(y);
                  leaf({.input = image.image(line / down.output) + down.position(y, taps.begin) * down.pitch,
                        .row_pitch = down.dilation * down.pitch,
                        .pixel_pitch = image.across.pitch,
                        .rows = taps.size(),
                        .input_width = image.across.input,
                        .window = row_window,
                        .weights = filters.data + taps.begin * row_window.taps * filters.width,
                        .weights_pitch = filters.depth * filters.width,
                        .width = width,
                        .channels = image.channels,
                        .finish = finish.at(line * width, 0)});
                  epilogue.complete({line * width, (line + 1) * width}, {0, image.channels});
                };
                const double cycles = flops / 16 + outputs * epilogue.cycles_an_element();
                parallel(workspace.executor, cycles, image.batch * down.output, [&](Interval lines, int) {
                  for (int64_t line = lines.begin; line < lines.end; ++line) convolve(line);
                });
              }});
}

}  // namespace

Offer depthwise_kernel(const Problem& problem, Device& device) {
  const auto* conv = problem.as_f32<Conv>();
  if (conv == nullptr || conv->groups == 1) return {};
  const Tensor& weights = problem.inputs[1].constant;
  if (!weights) return Decline{"the weights vary"};
  if (conv->window.rank() > 2) return Decline{"more than two spatial axes"};
  if (weights.extents()[0] != conv->groups || weights.extents()[1] != 1) return Decline{"a group has several channels"};
  return Step{[isa = device.cpu.isa, window = conv->window, filters = pack_filters(device, weights),
               program = problem.epilogue](Binder& binder) { bind_depthwise(binder, isa, window, filters, program); },
              InputSet{0b10}};
}

}  // namespace sprat::cpu
