// The gradient of a convolution's weights. That of its input is a transposed convolution.
#include "backends/cuda/kernels/products/library_product.hpp"
#include "ops/gradients/conv.hpp"
#include "ops/shape_rules.hpp"

namespace sprat::cuda {
namespace {

// cuDNN writes filters with their channels last.
bool call_cudnn(Binder& binder, Device& device, const LibraryProduct& library, int engine) {
  const View form{Strided::dense(library.y), device.options.precision};
  const auto plan = library.call.plan(device, form, engine);
  if (!plan) return false;
  const Extents& extents = binder.output_extents();
  const View gradient = binder.temporary(form.element, extents, channels_last(extents.rank()));
  library.call.add_to(binder, plan, gradient.as(form));
  binder.alias(gradient);
  return true;
}

// It is a convolution of x by dy in which the batch and the channels have changed places, as have strides and
// dilations.
Product swapped_convolution(Binder& binder, const Conv& conv) {
  const View x = binder.input(0);
  View dy = binder.input(1);
  const Extents& output = binder.output_extents();
  const int64_t filters = output[0] / conv.groups;
  const Extents by_group{dy.extents[0], conv.groups, filters, count_of(spatial(dy.extents))};
  if (!dy.reshaped(by_group)) dy = binder.copied(dy, all_axes(dy.rank()));
  const Strided images = x.reshaped(joined({x.extents[0], conv.groups, output[1]}, spatial(x.extents))).value();
  Window window = conv.window;
  window.kernel = spatial(dy.extents);
  std::swap(window.strides, window.dilations);
  require_countable_reach(window, output);
  return {.name = "weight gradient",
          .left = x.as(images.permuted(joined({1, 2, 0}, between(all_axes(images.rank()), 3, images.rank())))),
          .right = dy.as(dy.reshaped(by_group)->permuted({1, 2, 3, 0})),
          .results = Strided::dense({1, count_of(output) / output[0], conv.groups, filters}).permuted({2, 0, 1, 3}),
          .window = window,
          .positions = spatial(output)};
}

bool launch_own(Binder& binder, const Device& device, const Conv& conv) {
  const Product product = swapped_convolution(binder, conv);
  const Epilogue epilogue(binder, {}, with_innermost(all_axes(binder.output_extents().rank()), 0));
  return plain_ways(binder, device, product, epilogue).front().attempt();
}

// Our kernel sums each weight in one thread, so it is only the last resort.
void bind_weight_gradient(Binder& binder, Device& device, const ConvGradWeight& op) {
  const View x = binder.input(0);
  const Conv conv = op.forward(x.extents, binder.output_extents());
  const auto library = cudnn_weight_gradient(x, binder.input(1), conv.window, conv.groups, device);
  Ways ways;
  if (library) add_engines(ways, device, 0, [&](int engine) { return call_cudnn(binder, device, *library, engine); });
  choose_among(binder, std::move(ways), {0, [&] { return launch_own(binder, device, conv); }});
}

Offer conv_gradient_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as_f32<ConvGradWeight>();
  if (op == nullptr) return {};
  return Step{[&device, op = *op](Binder& binder) { bind_weight_gradient(binder, device, op); }};
}

const Registered<Kernel> kernels{{"conv-gradient", conv_gradient_kernel}};

}  // namespace
}  // namespace sprat::cuda
