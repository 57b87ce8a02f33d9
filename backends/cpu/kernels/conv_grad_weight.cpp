// The gradient of a convolution's weights: the choice of an algorithm.

#include "backends/cpu/gradients/gradients.hpp"
#include "ops/gradients/conv.hpp"

namespace sprat::cpu {
namespace {

void bind_weight_gradient(Binder& binder, const Cpu& cpu, const ConvGradWeight& op, bool plain_arithmetic) {
  Convolved conv{.x = binder.input(0), .y = binder.input(1), .groups = op.groups};
  if (conv.x.count() == 0 || conv.y.count() == 0) return reference_step(op).bind(binder);
  const Extents planar = all_axes(conv.x.rank());
  conv.window = op.forward(conv.x.extents, binder.output_extents()).window;
  // A pointwise gradient is the transpose of the one with x and y exchanged. Only y is packed, so should be the
  // smaller, unless it stays in the cache anyway and only x would have to be transposed.
  constexpr int64_t cached_filters = 256;
  const bool packs_well = has_channels_last(conv.y) && conv.filters() <= cached_filters;
  const bool exchanged =
      conv.image().is_pointwise() && conv.groups == 1 && conv.channels() <= conv.filters() && !packs_well;
  conv.weights = binder.output(exchanged ? planar : with_innermost(planar, 0), Fit::dense);
  if (!plain_arithmetic && suits_winograd(conv) && winograd_weight_gradient_pays(cpu, conv)) {
    conv.x = binder.input(0, channels_last(4), Fit::dense);
    conv.y = binder.input(1, channels_last(4), Fit::dense);
    return binder.add(winograd_weight_gradient(cpu, binder, conv, unfolded_weight_gradient(cpu, binder, conv)));
  }
  if (suits_pixels(conv)) {
    conv.x = binder.input(0, channels_last(planar.rank()), Fit::dense);
    conv.y = binder.input(1, channels_last(planar.rank()), Fit::dense);
    return binder.add(pixelwise_weight_gradient(cpu, binder, conv));
  }
  const int y = exchanged ? 0 : 1;
  conv.x = binder.input(1 - y);
  conv.y = binder.input(y);
  const bool by_planes = suits_planes(conv);
  if (by_planes || !has_channels_last(conv.x) || conv.channels() < 4) conv.x = binder.input(1 - y, planar, Fit::lanes);
  conv.y = by_planes ? binder.input(y, planar, Fit::lanes) : with_even_pixels(binder, y);
  binder.add(by_planes ? planewise_weight_gradient(cpu, conv) : unfolded_weight_gradient(cpu, binder, conv));
}

Offer conv_grad_weight_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as_f32<ConvGradWeight>();
  if (op == nullptr) return {};
  return Step{[&cpu = device.cpu, op = *op, plain = problem.plain_arithmetic](Binder& binder) {
    bind_weight_gradient(binder, cpu, op, plain);
  }};
}

const Registered<Kernel> kernels{{"cpu-conv-grad-weight", conv_grad_weight_kernel}};

}  // namespace
}  // namespace sprat::cpu
