// The convolutions that our own kernels decline, on oneDNN.

#include "backends/cpu/kernel.hpp"
#include "backends/cpu/onednn.hpp"
#include "ops/pointwise/subnormals.hpp"
#include "ops/windows/conv.hpp"

namespace sprat::cpu {
namespace {

using namespace onednn;

class Convolution {
 public:
  Convolution(Device& device, Conv conv, bool constant_weights)
      : device_(device), conv_(std::move(conv)), constant_weights_(constant_weights) {}

  void bind(Binder& binder) {
    const Extents input_extents = binder.facts()[0].shape.extents();
    const Extents order = channels_last(input_extents.rank());
    const Descriptor source = describe(Strided::dense(input_extents, order));
    const Descriptor target = describe(Strided::dense(binder.output_extents(), order));
    const View weights = grouped(binder.input(1, all_axes(order.rank()), Fit::dense));
    const dnnl::primitive_desc plan = make_plan(input_extents, source, weights.extents, target);
    if (!plan || weights.count() == 0 || count_of(input_extents) == 0) return reference_step(conv_).bind(binder);

    const auto launch = std::make_shared<Launch>(binder, plan);
    launch->give(DNNL_ARG_WEIGHTS, plan.weights_desc(0), reordered(binder, weights, plan.weights_desc(0)));
    launch->give(DNNL_ARG_SRC, source, binder.input(0, order, Fit::dense));
    launch->give(DNNL_ARG_DST, target, binder.output(order, Fit::dense));
    const Extents& swept = binder.output_extents();
    const double flops = 2 * static_cast<double>(count_of(swept) / swept[1]) * static_cast<double>(weights.count());
    binder.add({.kernel = "onednn", .flops = flops, .run = [launch](const Workspace& workspace) {
                  launch->run(workspace.executor);
                }});
  }

 private:
  // [groups, output channels, input channels, kernel...]
  View grouped(const View& weights) const {
    Extents extents = weights.extents;
    extents[0] /= conv_.groups;
    extents.insert(extents.begin(), conv_.groups);
    Strided layout = Strided::dense(extents);
    layout.offset = weights.offset;
    return weights.as(layout);
  }

  // Empty if oneDNN cannot run it.
  dnnl::primitive_desc make_plan(const Extents& input, const Descriptor& source, const Extents& weights,
                                 const Descriptor& target) const {
    const Window window = conv_.window.resolved(input);
    Dims gaps = dims_of(window.dilations);
    for (int64_t& gap : gaps) --gap;
    return dnnl::convolution_forward::primitive_desc(
        engine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct, source,
        Descriptor(dims_of(weights), Type::f32, dnnl::memory::format_tag::any), target, dims_of(window.strides), gaps,
        dims_of(window.pads_before), dims_of(window.pads_after), attributes(device_.executor.threads()), true);
  }

  // The format that oneDNN asks for depends on the sizes. Constant weights are kept in each that has been asked for.
  View reordered(Binder& binder, const View& weights, const Descriptor& format) {
    const std::scoped_lock lock(mutex_);
    const auto known = std::ranges::find(formats_, format, &std::pair<Descriptor, View>::first);
    if (known != formats_.end()) return known->second;

    const Extents size{floats_of(format)};
    const View packed = constant_weights_ ? View{Strided::dense(size), Element::f32, device_.weights.allocate(size[0])}
                                          : binder.floats(size);
    const dnnl::reorder::primitive_desc plan(
        engine(), describe(weights), engine(), format,
        constant_weights_ ? dnnl::primitive_attr() : attributes(device_.executor.threads()));
    const auto launch = std::make_shared<Launch>(binder, plan);
    launch->give(DNNL_ARG_FROM, describe(weights), weights);
    launch->give(DNNL_ARG_TO, format, packed);
    if (constant_weights_) {
      launch->run(device_.executor);
      if (!is_faint(binder.facts()[1].constant)) clear_subnormals({packed.data(), packed.data() + size[0]});
      formats_.emplace_back(format, packed);
    } else {
      binder.add({.kernel = "pack", .run = [launch](const Workspace& workspace) { launch->run(workspace.executor); }});
    }
    return packed;
  }

  Device& device_;
  Conv conv_;
  bool constant_weights_;
  std::mutex mutex_;
  std::vector<std::pair<Descriptor, View>> formats_;
};

Offer onednn_conv_kernel(const Problem& problem, Device& device) {
  const auto* conv = problem.as_f32<Conv>();
  if (conv == nullptr) return {};
  if (problem.epilogue) return Decline{"oneDNN's post-operations lose NaN"};
  if (problem.inputs[0].rank() > 5) return Decline{"more than three spatial axes"};
  const bool constant_weights = static_cast<bool>(problem.inputs[1].constant);
  return Step{[convolution = std::make_shared<Convolution>(device, *conv, constant_weights)](Binder& binder) {
    convolution->bind(binder);
  }};
}

const Registered<Kernel> kernels{{"cpu-onednn-conv", onednn_conv_kernel, Preference::last}};

}  // namespace
}  // namespace sprat::cpu
