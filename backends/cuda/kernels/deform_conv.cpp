// DeformConv: one launch samples all taps, and a product multiplies them by the weights.

#include <numeric>

#include "backends/cuda/device/deform.hpp"
#include "backends/cuda/kernels/loops.hpp"
#include "backends/cuda/kernels/products/multiplier.hpp"
#include "backends/cuda/kernels/slide.hpp"
#include "ops/sampling/deform.hpp"

namespace sprat::cuda {
namespace {

// What `DeformArguments::walk` follows, along [batch, outputs..., kernel..., offset groups, channels of one].
std::array<Strided, 6> walked_views(const DeformConv& op, const View& samples, const View& x, const View& offsets,
                                    const View& mask) {
  const Extents& extents = samples.extents;
  const Window& window = op.window;
  const auto by_tap = [&](const View& view, int64_t entries) {
    const int64_t tap = entries * view.strides[1];
    const int64_t row = tap * window.kernel[1];
    return Strided{extents, {view.strides[0], view.strides[2], view.strides[3], row, tap, row * window.kernel[0], 0}};
  };
  const auto positions = [&](int axis) {
    Strided view = position_on(1 + axis, extents, window.strides[axis]);
    view.strides[3 + axis] = window.dilations[axis];
    return view;
  };
  const Strided channels{extents, {x.strides[0], 0, 0, 0, 0, extents[6] * x.strides[1], x.strides[1]}, x.offset};
  return {samples, channels, by_tap(offsets, 2), by_tap(mask, 1), positions(0), positions(1)};
}

void add_sampling(Binder& binder, const DeformConv& op, const View& x, const View& samples) {
  const View offsets = binder.input(2);
  const View mask = op.masked ? binder.input(3) : offsets;
  Launch<DeformArguments> launch;
  auto& arguments = launch.arguments;
  launch.writes(arguments.target, samples);
  launch.reads(arguments.source, x);
  launch.reads(arguments.offsets, offsets);
  if (op.masked) launch.reads(arguments.mask, mask);
  arguments.down = slide_of(op.window, x, 0);
  arguments.across = slide_of(op.window, x, 1);
  arguments.offset_pitch = static_cast<int>(offsets.strides[1]);

  Loops loops(walked_views(op, samples, x, offsets, mask), all_axes(samples.rank()));
  // The channels of a vector must share their offsets.
  auto vector = static_cast<int>(std::gcd(samples.extents.back(), full_vector(x.element)));
  vector = loops.widest_vector(1, std::gcd(vector, std::gcd(arguments.down.pitch, arguments.across.pitch)));
  loops.take_vectors(vector);
  loops.describe(arguments.walk);

  const std::string function = text("sample_taps<{}, {}, {}, {}, {}>", type_name(x.element), type_name(offsets.element),
                                    op.masked ? type_name(mask.element) : "void", type_name(samples.element), vector);
  const KernelCall call{.header = "deform.cuh", .arguments = "DeformArguments", .function = function};
  binder.add(launch.task("sample taps", 0, call, grid_for(loops.passes())));
}

void bind_deform_conv(Binder& binder, const DeformConv& op, const Multiplier& multiplier) {
  const View x = binder.input(0, channels_last(4), Fit::lanes);
  const Extents& output = binder.output_extents();
  const Extents& kernel = op.window.kernel;
  const int64_t channels = x.extents[1];
  const View samples = binder.temporary(
      x.element, {output[0], output[2], output[3], kernel[0], kernel[1], op.offset_groups, channels / op.offset_groups},
      all_axes(7));
  if (channels > 0) add_sampling(binder, op, x, samples);

  const int64_t pixels = count_of(output) / output[1];
  const int64_t taps = count_of(kernel);
  const Strided results = Strided::dense({1, pixels, op.groups, output[1] / op.groups});
  Product product{.name = "deform conv", .right = multiplier.right(binder), .results = results.permuted({2, 0, 1, 3})};
  const auto matrix =
      op.groups == 1 ? product.right.reshaped({1, output[1], 1, taps * channels}) : std::optional<Strided>();
  if (matrix) {  // A plain product, which cuBLASLt can take too.
    product.left = samples.as(Strided::dense({1, pixels, taps * channels}));
    product.right = product.right.as(*matrix);
  } else {  // Each pixel's samples are a signal with one position for each tap, which one window covers.
    product.left = samples.as(Strided::dense({pixels, taps, op.groups, channels / op.groups}).permuted({2, 0, 3, 1}));
    product.window = {{taps}, {1}, {1}, {0}, {0}};
    product.positions = {1};
  }
  multiplier.bind(binder, product);
}

Offer deform_conv_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as_f32<DeformConv>();
  if (op == nullptr) return {};
  if (!is_countable(op->window)) return Decline{"the window reaches too far"};
  const auto arrange = [groups = op->groups](const Strided& weights) -> std::optional<Strided> {
    const Extents& sizes = weights.extents;
    const auto split = weights.reshaped({groups, sizes[0] / groups, sizes[1], sizes[2] * sizes[3]});
    return split ? std::optional(split->permuted({0, 1, 3, 2})) : std::nullopt;
  };
  const Multiplier multiplier(problem, device, 1, false, arrange);
  return Step{[=, op = *op](Binder& binder) { bind_deform_conv(binder, op, multiplier); }, multiplier.packed()};
}

const Registered<Kernel> kernels{{"deform-conv", deform_conv_kernel}};

}  // namespace
}  // namespace sprat::cuda
