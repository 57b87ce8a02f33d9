// Transposed convolution by constant weights: as a plain convolution if it has no strides, or else by phases.

#include "backends/cpu/phases.hpp"
#include "ops/movement/movement.hpp"
#include "ops/shape_rules.hpp"

namespace sprat::cpu {
namespace {

// At stride 1 it is a Conv by flipped weights, unless its pads are more than a window overhangs.
std::optional<Conv> as_conv(const ConvTranspose& transposed) {
  Window window = transposed.window;
  if (window.strides != Extents(window.rank(), 1) || window.padding != Window::Padding::given ||
      transposed.output_padding != Extents(window.rank(), 0) || !transposed.output_sizes.empty()) {
    return {};
  }
  for (int axis = 0; axis < window.rank(); ++axis) {
    for (int64_t* pad : {&window.pads_before[axis], &window.pads_after[axis]}) {
      *pad = window.span(axis) - 1 - *pad;
      if (*pad < 0) return {};
    }
  }
  return Conv{window, transposed.groups};
}

// Reverses the taps, and swaps the input and output channels of each group.
Tensor flipped(Device& device, const Tensor& weights, int64_t groups) {
  const Extents& sizes = weights.extents();
  const Extents extents = joined({groups * sizes[1], sizes[0] / groups}, spatial(sizes));
  return device.weights.derived(weights, text("flipped in {} groups", groups), extents, [=] {
    const Tensor by_group = weights.reshaped({groups, sizes[0] / groups, sizes[1], count_of(spatial(sizes))});
    const Tensor swapped = evaluate(Transpose{{0, 2, 1, 3}}, std::span(&by_group, 1));
    const Tensor back = Tensor::list({-1});
    return evaluate(Slice{},
                    std::array{swapped, back, Tensor::list({std::numeric_limits<int64_t>::min()}), back, back});
  });
}

Offer offer_conv(Problem problem, Device& device, const Conv& conv) {
  std::vector<Fact> inputs(problem.inputs.begin(), problem.inputs.end());
  inputs[1] = Fact::of(flipped(device, inputs[1].constant, conv.groups));
  problem.op = conv;
  problem.inputs = inputs;
  return conv_kernel(problem, device);
}

Offer transposed_conv_kernel(const Problem& problem, Device& device) {
  constexpr int64_t few_channels = 8;
  const auto* conv = problem.as_f32<ConvTranspose>();
  if (conv == nullptr) return {};
  const Tensor& weights = problem.inputs[1].constant;
  if (!weights || weights.count() == 0) return Decline{"the weights vary"};
  if (!suits_phases(*conv, weights.extents()[1])) return Decline{"it is depthwise, or has too many axes or phases"};
  if (!problem.epilogue && (weights.extents()[1] < few_channels || count_of(conv->window.kernel) == 1)) {
    return Decline{"it is quicker with its channels first"};
  }
  if (const std::optional<Conv> plain = as_conv(*conv)) return offer_conv(problem, device, *plain);
  return phases_step(problem, device);
}

const Registered<Kernel> kernels{{"cpu-transposed-conv", transposed_conv_kernel}};

}  // namespace
}  // namespace sprat::cpu
