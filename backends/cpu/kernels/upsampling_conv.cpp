// Transposed convolution whose windows tile the output, so that each input pixel alone makes one patch of it.

#include "backends/cpu/gemm.hpp"
#include "backends/nest.hpp"
#include "ops/movement/movement.hpp"
#include "ops/shape_rules.hpp"
#include "ops/windows/conv.hpp"

namespace sprat::cpu {
namespace {

bool tiles_output(const ConvTranspose& conv) {
  const Window& window = conv.window;
  const Extents zeros(window.rank(), 0);
  return window.kernel == window.strides && window.dilations == Extents(window.rank(), 1) &&
         window.pads_before == zeros && window.pads_after == zeros && conv.output_padding == zeros &&
         conv.output_sizes.empty();
}

// One matrix for each row of the patch: [patch rows, 1, input channels, patch columns x output channels].
Tensor patch_rows(Device& device, const Tensor& weights) {
  const Extents& sizes = weights.extents();
  const int last = sizes.rank() - 1;
  const Extents axes = joined(between(all_axes(sizes.rank()), 2, last), {0, last, 1});
  const Extents extents{count_of(between(sizes, 2, last)), 1, sizes[0], sizes[last] * sizes[1]};
  return device.weights.derived(weights, "patch rows", extents,
                                [=] { return evaluate(Transpose{axes}, std::span(&weights, 1)); });
}

// Each line of the output is a product: a line of the input times one row of the patch.
class Lines final : public GemmRows {
 public:
  Lines(Binder& binder, const Extents& kernel) {
    input = binder.input(0, channels_last(kernel.rank() + 2), Fit::lanes);
    rows = input.extents.back();
    // Each outer axis of the output is a position in the input, and then one in the patch.
    const Strided patch = Strided::dense(between(kernel, 0, kernel.rank() - 1));
    Strided lines{{input.extents[0]}, {input.strides[0]}};
    Extents patch_steps{0};
    for (int axis = 0; axis < patch.rank(); ++axis) {
      lines.extents.insert(lines.extents.end(), {input.extents[2 + axis], kernel[axis]});
      lines.strides.insert(lines.strides.end(), {input.strides[2 + axis], 0});
      patch_steps.insert(patch_steps.end(), {0, patch.strides[axis]});
    }
    nest_ = Nest(std::array{lines, Strided{lines.extents, patch_steps}}, all_axes(lines.rank()));
    batches = nest_.count();
  }

  void locate(const float* source, int64_t line, Interval pixels, const float** starts,
              float* /*room*/) const override {
    const int64_t pitch = input.strides.back();
    rows_of(source + nest_.offsets(line)[0] + pixels.begin * pitch, pitch, pixels.size(), 0, starts);
  }
  Product product(int64_t line) const override { return {nest_.offsets(line)[1], line * rows}; }

 private:
  Nest nest_;
};

void bind_upsampling_conv(Binder& binder, const Cpu& cpu, const Extents& kernel, const PackedMatrices& weights,
                          const std::optional<Program>& program) {
  auto lines = std::make_unique<Lines>(binder, kernel);
  Epilogue epilogue(cpu.isa, binder, program, {channels_last(kernel.rank() + 2), weights.shape.columns});
  binder.add(gemm_task("upsampling conv", cpu, binder.threads(), std::move(lines), weights, std::move(epilogue)));
}

Offer upsampling_conv_kernel(const Problem& problem, Device& device) {
  const auto* conv = problem.as_f32<ConvTranspose>();
  if (conv == nullptr) return {};
  const Tensor& weights = problem.inputs[1].constant;
  if (!weights || weights.count() == 0) return Decline{"the weights vary"};
  if (conv->groups != 1 || !tiles_output(*conv)) return Decline{"the windows do not tile the output"};
  if (count_of(conv->window.kernel) == 1) return Decline{"it does not upsample"};
  const Tensor rows = patch_rows(device, weights);
  const PackedMatrices packed = pack_constant(device, rows, Strided::dense(rows.extents()));
  return Step{[=, &cpu = device.cpu, kernel = conv->window.kernel, program = problem.epilogue](Binder& binder) {
                bind_upsampling_conv(binder, cpu, kernel, packed, program);
              },
              InputSet{0b10}};
}

const Registered<Kernel> kernels{{"cpu-upsampling-conv", upsampling_conv_kernel, Preference::first}};

}  // namespace
}  // namespace sprat::cpu
