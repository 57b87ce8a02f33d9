// Transposed convolution whose windows tile the output, so that each input pixel alone makes one patch of it.

#include "backends/cpu/gemm.hpp"
#include "ops/conv.hpp"
#include "ops/movement.hpp"

namespace sprat::cpu {
namespace {

bool tiles_output(const ConvTranspose& conv) {
  const Window& window = conv.window;
  const Extents zeros(2, 0);
  return window.rank() == 2 && window.kernel == window.strides && window.dilations == Extents(2, 1) &&
         window.pads_before == zeros && window.pads_after == zeros && conv.output_padding == zeros &&
         conv.output_sizes.empty();
}

// One matrix for each row of the patch: [patch rows, 1, input channels, patch columns x output channels].
Tensor patch_rows(const Tensor& weights) {
  const Extents& sizes = weights.extents();
  return evaluate(Transpose{{2, 0, 3, 1}}, std::span(&weights, 1))
      .reshaped({sizes[2], 1, sizes[0], sizes[3] * sizes[1]});
}

// Each line of the output is a product: a line of the input times one row of the patch.
class Lines final : public GemmRows {
 public:
  explicit Lines(Binder& binder) {
    input = binder.input(0, channels_last(4), Fit::lanes);
    batches = input.extents[0] * binder.output_extents()[2];
    rows = input.extents[3];
    patch_height_ = binder.output_extents()[2] / input.extents[2];
  }

  void locate(const float* source, int64_t output_line, Interval pixels, const float** starts) const override {
    const int64_t line = output_line / patch_height_;
    const float* first =
        source + line / input.extents[2] * input.strides[0] + line % input.extents[2] * input.strides[2];
    rows_of(first + pixels.begin * input.strides[3], input.strides[3], pixels.size(), 0, starts);
  }
  Product product(int64_t output_line) const override { return {output_line % patch_height_, output_line * rows}; }

 private:
  int64_t patch_height_;
};

void bind_upsampling_conv(Binder& binder, const Cpu& cpu, const PackedMatrices& weights,
                          const std::optional<Program>& program) {
  auto lines = std::make_unique<Lines>(binder);
  Epilogue epilogue(cpu.isa, binder, program, {channels_last(4), weights.shape.columns});
  binder.add(gemm_task("upsampling conv", cpu, binder.threads(), std::move(lines), weights, std::move(epilogue)));
}

}  // namespace

Offer upsampling_conv_kernel(const Problem& problem, Device& device) {
  const auto* conv = problem.as_f32<ConvTranspose>();
  if (conv == nullptr) return {};
  const Tensor& weights = problem.inputs[1].constant;
  if (!weights || weights.count() == 0) return Decline{"the weights vary"};
  if (conv->groups != 1 || !tiles_output(*conv)) return Decline{"the windows do not tile an image"};
  const auto rows = device.weights.shared(weights, "patch rows", [&] { return patch_rows(weights); });
  const PackedMatrices packed = pack_constant(device, *rows, Strided::dense(rows->extents()));
  return Step{[=, &cpu = device.cpu, program = problem.epilogue](Binder& binder) {
                bind_upsampling_conv(binder, cpu, packed, program);
              },
              InputSet{0b10}};
}

}  // namespace sprat::cpu
