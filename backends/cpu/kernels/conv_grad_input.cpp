// ConvGradInput, and ConvTranspose with its weights read as they are in each run: the choice of an algorithm.

#include "backends/cpu/gradients/gradients.hpp"
#include "backends/cpu/phases.hpp"
#include "ops/gradients/conv.hpp"

namespace sprat::cpu {
namespace {

void bind_input_gradient(Binder& binder, Device& device, const Op& op, bool plain_arithmetic) {
  const Extents& extents = binder.output_extents();
  const Extents planar = all_axes(extents.rank());
  Convolved conv{.x = {Strided::dense(extents)}, .y = binder.input(0)};
  if (conv.y.count() == 0) return reference_step(op).bind(binder);
  conv.weights = binder.input(1);
  const auto* gradient = op.as<ConvGradInput>();
  const ConvTranspose transposed =
      gradient != nullptr ? gradient->transposed(extents, conv.weights.extents) : *op.as<ConvTranspose>();
  conv.window = transposed.resolved(conv.y.extents);
  conv.groups = transposed.groups;

  const bool is_float = conv.y.element == Element::f32;
  if (is_float && suits_pixels(conv)) {
    if (count_of(conv.window.strides) == 1) return bind_flipped_depthwise(binder, device.cpu, conv.window);
    conv.weights = binder.input(1, with_innermost(planar, 0), Fit::dense);
    conv.y = binder.input(0, channels_last(planar.rank()), Fit::dense);
    conv.x = binder.output(channels_last(planar.rank()), Fit::dense);
    return binder.add(pixelwise_input_gradient(device.cpu, conv));
  }
  const bool by_phases =
      is_float && has_channels_last(conv.y) && conv.channels() >= 8 && suits_phases(transposed, conv.channels());
  const bool may_transform = is_float && !plain_arithmetic && suits_winograd(conv);
  if (may_transform || !by_phases) conv.weights = binder.input(1, planar, Fit::dense);
  if (may_transform && bind_winograd_input_gradient(device, binder, conv)) return;
  if (by_phases) return bind_phases(binder, device.cpu, transposed);
  conv.x = binder.output(planar, Fit::dense);
  if (!is_float) {
    conv.y = binder.input(0, planar, Fit::dense);
    binder.add(integer_input_gradient(conv));
  } else if (suits_planes(conv)) {
    conv.y = binder.input(0, planar, Fit::lanes);
    binder.add(planewise_input_gradient(device.cpu, conv));
  } else {
    conv.y = with_even_pixels(binder, 0);
    binder.add(unfolded_input_gradient(device.cpu, binder, conv));
  }
}

Offer conv_grad_input_kernel(const Problem& problem, Device& device) {
  if (problem.as<ConvTranspose>() == nullptr && problem.as<ConvGradInput>() == nullptr) return {};
  if (problem.output.element != Element::f32 && problem.output.element != Element::i32) return {};
  if (problem.epilogue) return Decline{"it adds to its output in several passes"};
  if (problem.inputs[0].rank() > 5) return Decline{"more than three spatial axes"};
  return Step{[&device, op = problem.op, plain = problem.plain_arithmetic](Binder& binder) {
    bind_input_gradient(binder, device, op, plain);
  }};
}

const Registered<Kernel> kernels{{"cpu-conv-grad-input", conv_grad_input_kernel, Preference::last}};

}  // namespace
}  // namespace sprat::cpu
