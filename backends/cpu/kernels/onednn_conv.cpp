// The adapter to oneDNN, on our threads and in our memory. It runs the convolutions that our own kernels decline.

#include <oneapi/dnnl/dnnl.hpp>
#include <oneapi/dnnl/dnnl_threadpool.hpp>

#include "backends/cpu/kernel.hpp"
#include "ops/conv.hpp"

namespace sprat::cpu {
namespace {

using Descriptor = dnnl::memory::desc;
using Dims = dnnl::memory::dims;

class PoolAdapter final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit PoolAdapter(Executor& executor) : executor_(executor) {}

  int get_num_threads() const override { return executor_.threads(); }
  bool get_in_parallel() const override { return inside; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}
  void parallel_for(int count, const std::function<void(int, int)>& body) override {
    executor_.parallel_for(count, [&](int64_t part, int) {
      const bool before = std::exchange(inside, true);
      body(static_cast<int>(part), count);
      inside = before;
    });
  }

 private:
  static inline thread_local bool inside = false;
  Executor& executor_;
};

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

Dims dims_of(const Extents& extents) { return {extents.begin(), extents.end()}; }

Descriptor describe(const Strided& layout) {
  return {dims_of(layout.extents), dnnl::memory::data_type::f32, dims_of(layout.strides)};
}

// A primitive with its own stream and arguments, which only one thread runs at a time.
class Launch {
 public:
  Launch(Executor& executor, dnnl::primitive primitive)
      : pool_(executor),
        stream_(dnnl::threadpool_interop::make_stream(engine(), &pool_)),
        primitive_(std::move(primitive)) {}

  void give(int argument, const Descriptor& descriptor, const View& view) {
    arguments_[argument] = dnnl::memory(descriptor, engine(), DNNL_MEMORY_NONE);
    views_.emplace_back(argument, view);
  }

  void run() {
    for (const auto& [argument, view] : views_) arguments_[argument].set_data_handle(view.bytes());
    primitive_.execute(stream_, arguments_);
    stream_.wait();
  }

 private:
  PoolAdapter pool_;
  dnnl::stream stream_;
  dnnl::primitive primitive_;
  std::unordered_map<int, dnnl::memory> arguments_;
  std::vector<std::pair<int, View>> views_;
};

int64_t floats_of(const Descriptor& descriptor) {
  return divide_up(static_cast<int64_t>(descriptor.get_size()), sizeof(float));
}

dnnl::primitive_attr attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);  // The only mode that is safe among threads.
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);        // Else an environment variable may lower it.
  return attributes;
}

std::shared_ptr<Launch> launch_of(Binder& binder, Executor& executor, const dnnl::primitive_desc_base& plan) {
  auto launch = std::make_shared<Launch>(executor, dnnl::primitive(plan.get()));
  launch->give(DNNL_ARG_SCRATCHPAD, plan.scratchpad_desc(), binder.floats({floats_of(plan.scratchpad_desc())}));
  return launch;
}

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
    dnnl_threadpool_interop_set_max_concurrency(binder.threads());
    const dnnl::primitive_desc plan = make_plan(input_extents, source, weights.extents, target);
    if (!plan || weights.count() == 0 || count_of(input_extents) == 0) return reference_step(conv_).bind(binder);

    const auto launch = launch_of(binder, device_.executor, plan);
    launch->give(DNNL_ARG_WEIGHTS, plan.weights_desc(0), reordered(binder, weights, plan.weights_desc(0)));
    launch->give(DNNL_ARG_SRC, source, binder.input(0, order, Fit::dense));
    launch->give(DNNL_ARG_DST, target, binder.output(order, Fit::dense));
    const Extents& swept = binder.output_extents();
    const double flops = 2 * static_cast<double>(count_of(swept) / swept[1]) * static_cast<double>(weights.count());
    binder.add({.kernel = "onednn", .flops = flops, .run = [launch](const Workspace&) { launch->run(); }});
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
        Descriptor(dims_of(weights), dnnl::memory::data_type::f32, dnnl::memory::format_tag::any), target,
        dims_of(window.strides), gaps, dims_of(window.pads_before), dims_of(window.pads_after), attributes(), true);
  }

  // The format that oneDNN asks for depends on the sizes. Constant weights are kept in each that has been asked for.
  View reordered(Binder& binder, const View& weights, const Descriptor& format) {
    const std::scoped_lock lock(mutex_);
    const auto known = std::ranges::find(formats_, format, &std::pair<Descriptor, View>::first);
    if (known != formats_.end()) return known->second;

    const Extents size{floats_of(format)};
    const View packed = constant_weights_ ? View{Strided::dense(size), Element::f32, device_.weights.allocate(size[0])}
                                          : binder.floats(size);
    const dnnl::reorder::primitive_desc plan(engine(), describe(weights), engine(), format,
                                             constant_weights_ ? dnnl::primitive_attr() : attributes());
    const auto launch = launch_of(binder, device_.executor, plan);
    launch->give(DNNL_ARG_FROM, describe(weights), weights);
    launch->give(DNNL_ARG_TO, format, packed);
    if (constant_weights_) {
      launch->run();
      formats_.emplace_back(format, packed);
    } else {
      binder.add({.kernel = "pack", .run = [launch](const Workspace&) { launch->run(); }});
    }
    return packed;
  }

  Device& device_;
  Conv conv_;
  bool constant_weights_;
  std::mutex mutex_;
  std::vector<std::pair<Descriptor, View>> formats_;
};

}  // namespace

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

}  // namespace sprat::cpu
