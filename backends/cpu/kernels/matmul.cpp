// Matrix products.

#include "ops/algebra/matmul.hpp"

#include "backends/cpu/gemm.hpp"
#include "backends/cpu/multiplicand.hpp"
#include "backends/cpu/sweep.hpp"
#include "backends/cpu/thin_product.hpp"
#include "backends/nest.hpp"

namespace sprat::cpu {
namespace {

Extents leading(const Extents& extents) { return {extents.begin(), extents.end() - 2}; }

// [matrices..., 1, depth, columns], as the packer wants it.
Strided packing_layout(bool transposed, Strided right) {
  if (transposed) {
    std::iter_swap(right.extents.rbegin(), right.extents.rbegin() + 1);
    std::iter_swap(right.strides.rbegin(), right.strides.rbegin() + 1);
  }
  right.extents.insert(right.extents.end() - 2, 1);
  right.strides.insert(right.strides.end() - 2, 0);
  return right;
}

class MatrixRows final : public GemmRows {
 public:
  explicit MatrixRows(Binder& binder) {
    const Extents& extents = binder.output_extents();
    const Extents order = all_axes(binder.facts()[0].rank());
    const Extents right_batches = leading(binder.facts()[1].shape.extents());
    if (count_of(right_batches) == 1) {  // Then all the left operands are rows of a single product.
      input = binder.input(0, order, Fit::rows);
      matrix = matrix_of(input, order, input.extents.back());
      rows = count_of(extents) / extents.back();
      if (input.count() > 0) pitch_ = input.reshaped({rows, input.extents.back()}).value().strides[0];
      return;
    }
    input = binder.input(0, order, Fit::lanes);
    const Extents batch_extents = leading(extents);
    const Strided left_batches{leading(input.extents), leading(input.strides)};
    nest_ = Nest(
        std::array{left_batches.broadcast_to(batch_extents), Strided::dense(right_batches).broadcast_to(batch_extents)},
        all_axes(batch_extents.rank()));
    batches = nest_.count();
    rows = extents[extents.rank() - 2];
    pitch_ = input.strides[input.rank() - 2];
  }

  void locate(const float* source, int64_t batch, Interval some, const float** starts, float* /*room*/) const override {
    rows_of(source + nest_.offsets(batch)[0] + some.begin * pitch_, pitch_, some.size(), 0, starts);
  }
  Product product(int64_t batch) const override { return {nest_.offsets(batch)[1], batch * rows}; }

 private:
  Nest nest_;
  int64_t pitch_ = 0;
};

}  // namespace

std::unique_ptr<GemmRows> matrix_rows(Binder& binder) { return std::make_unique<MatrixRows>(binder); }

Offer matmul_kernel(const Problem& problem, Device& device) {
  const auto* matmul = problem.as_f32<MatMul>();
  if (matmul == nullptr) return {};
  const Multiplicand weights(device, problem, std::bind_front(packing_layout, matmul->transpose_b));
  Step step =
      weights.step([&cpu = device.cpu, program = problem.epilogue](Binder& binder, const PackedMatrices& right) {
        add_product(binder, "gemm", cpu, matrix_rows(binder), right, program, all_axes(binder.output_extents().rank()));
      });
  if (weights.constant() || problem.output.element != Element::f32) return step;
  return Step{[packing = step.bind, isa = device.cpu.isa, op = *matmul, program = problem.epilogue](Binder& binder) {
    if (!add_thin_product(binder, isa, op, program)) packing(binder);
  }};
}

const Registered<Kernel> kernels{{"cpu-matmul", matmul_kernel}};

}  // namespace sprat::cpu
