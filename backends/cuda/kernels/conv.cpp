// Convolutions and transposed ones, as products whose rows are windows of the input. Each group is a batch.
#include "ops/windows/conv.hpp"

#include <algorithm>

#include "backends/cuda/device/product.hpp"
#include "backends/cuda/kernels/products/batches.hpp"
#include "backends/cuda/kernels/products/multiplier.hpp"
#include "ops/gradients/conv.hpp"
#include "ops/shape_rules.hpp"

namespace sprat::cuda {
namespace {

// `order` makes [groups, filters of a group, taps, channels of a group] of [groups, first axis, second axis, taps].
Multiplier multiplier_of(const Problem& problem, Device& device, int64_t groups, const Extents& order) {
  const auto arrange = [=](const Strided& weights) -> std::optional<Strided> {
    const Extents& sizes = weights.extents;
    const auto split = weights.reshaped({groups, sizes[0] / groups, sizes[1], count_of(spatial(sizes))});
    return split ? std::optional(split->permuted(order)) : std::nullopt;
  };
  // cuDNN could not skip the pads between groups.
  return {problem, device, 1, groups == 1, arrange};
}

bool all_are(const Extents& values, int64_t value) { return std::ranges::count(values, value) == values.rank(); }

bool has_pads(const Window& window) { return !all_are(window.pads_before, 0) || !all_are(window.pads_after, 0); }

// Gives a product its left factor. Where each row is just one pixel, and pixels lie evenly, it needs no window.
void slide_over(const View& x, int64_t groups, const Window& window, const Extents& positions, Product& product) {
  const int64_t channels = x.extents[1] / groups;
  const Extents sizes = spatial(x.extents);
  if (all_are(window.kernel, 1) && all_are(window.strides, 1) && !has_pads(window)) {
    const Extents matrices{x.extents[0] * count_of(sizes), groups, channels};
    if (const auto pixels = x.permuted(channels_last(x.rank())).reshaped(matrices)) {
      product.left = x.as(pixels->permuted({1, 0, 2}));
      return;
    }
  }
  const Strided images = x.reshaped(joined({x.extents[0], groups, channels}, sizes)).value();
  product.left = x.as(images.permuted(joined({1, 0}, between(all_axes(images.rank()), 2, images.rank()))));
  product.window = window;
  product.positions = positions;
}

// Each row is a pixel of the output.
Product windowed(std::string_view name, const View& x, const View& filters, const Window& window,
                 const Extents& output) {
  require_countable_reach(window, output);
  const int64_t groups = filters.extents[0];
  const Strided results = Strided::dense({1, count_of(output) / output[1], groups, output[1] / groups});
  Product product{.name = name, .right = filters, .results = results.permuted({2, 0, 1, 3})};
  slide_over(x, groups, window, spatial(output), product);
  return product;
}

bool tiles_output(const Window& window) {
  return window.rank() <= 2 && window.kernel == window.strides && all_are(window.dilations, 1) && !has_pads(window);
}

// Where windows tile the output, each tap is a product of its own, whose rows are the pixels of the input.
Product tiling(const View& x, const View& filters, const Window& window) {
  const int64_t groups = filters.extents[0];
  const int64_t columns = filters.extents[1];
  const int64_t across = window.kernel.back();
  const int64_t down = count_of(window.kernel) / across;
  const int64_t width = x.extents.back();
  const int64_t lines = x.extents[0] * count_of(spatial(x.extents)) / width;
  const Strided taps = filters.reshaped({groups, columns, down, across, 1, filters.extents[3]}).value();
  const Strided results = Strided::dense({lines, down, width, across, groups, columns});
  Product product{.name = "upsampling conv",
                  .right = filters.as(taps.permuted({2, 3, 0, 1, 4, 5})),
                  .results = results.permuted({1, 3, 4, 0, 2, 5})};
  const Extents ones(window.rank(), 1);
  const Extents zeros(window.rank(), 0);
  slide_over(x, groups, {ones, ones, ones, zeros, zeros}, spatial(x.extents), product);
  product.left = with_rank(product.left, product.left.rank() + 2);
  return product;
}

void bind_conv(Binder& binder, const Conv& conv, const Multiplier& multiplier) {
  const View x = binder.input(0);
  const Window window = conv.window.resolved(x.extents);
  const Extents& output = binder.output_extents();
  const Product product = windowed("conv", x, multiplier.right(binder), window, output);
  multiplier.bind(binder, product, cudnn_convolution(product, x, window, output, multiplier.device()));
}

void bind_transposed_conv(Binder& binder, const ConvTranspose& conv, const Multiplier& multiplier) {
  const View x = binder.input(0);
  const View filters = multiplier.right(binder);
  const Window window = conv.resolved(x.extents);
  if (tiles_output(window)) return multiplier.bind(binder, tiling(x, filters, window));
  Product product = windowed("transposed conv", x, filters, window, binder.output_extents());
  product.transposed = true;
  multiplier.bind(binder, product,
                  cudnn_input_gradient(product, x, window, binder.output_extents(), multiplier.device()));
}

void bind_input_gradient(Binder& binder, const ConvGradInput& op, const Multiplier& multiplier) {
  bind_transposed_conv(binder, op.transposed(binder.output_extents(), binder.facts()[1].shape.extents()), multiplier);
}

template <class Op>
Offer offer(const Problem& problem, Device& device, const Extents& filter_order,
            void (*bind)(Binder&, const Op&, const Multiplier&)) {
  const auto* op = problem.as_f32<Op>();
  if (op == nullptr) return {};
  if (op->window.rank() > ProductArguments::max_window_axes) return Decline{"more than three spatial axes"};
  const Multiplier multiplier = multiplier_of(problem, device, op->groups, filter_order);
  return Step{[=, op = *op](Binder& binder) { bind(binder, op, multiplier); }, multiplier.packed()};
}

Offer conv_kernel(const Problem& problem, Device& device) { return offer(problem, device, {0, 1, 3, 2}, bind_conv); }

Offer transposed_conv_kernel(const Problem& problem, Device& device) {
  const Extents order{0, 2, 3, 1};
  return problem.as<ConvGradInput>() != nullptr ? offer(problem, device, order, bind_input_gradient)
                                                : offer(problem, device, order, bind_transposed_conv);
}

const Registered<Kernel> kernels{{"conv", conv_kernel}, {"transposed-conv", transposed_conv_kernel}};

}  // namespace
}  // namespace sprat::cuda
