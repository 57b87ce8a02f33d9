// Matrix products.

#include "ops/matmul.hpp"

#include "backends/cpu/gemm.hpp"
#include "backends/cpu/nest.hpp"

namespace sprat::cpu {
namespace {

Extents leading(const Extents& extents) { return {extents.begin(), extents.end() - 2}; }

// [matrices..., 1, depth, columns], as the packer wants it.
Strided packing_layout(Strided right, bool transposed) {
  if (transposed) {
    std::iter_swap(right.extents.rbegin(), right.extents.rbegin() + 1);
    std::iter_swap(right.strides.rbegin(), right.strides.rbegin() + 1);
  }
  right.extents.insert(right.extents.end() - 2, 1);
  right.strides.insert(right.strides.end() - 2, 0);
  return right;
}

void bind_matmul(Binder& binder, const Cpu& cpu, const PackedMatrices& right, const std::optional<Program>& program) {
  const Extents& extents = binder.output_extents();
  const Extents right_batches = leading(binder.facts()[1].shape.extents());
  // With one right operand, all the left ones are rows of a single product.
  const bool single = count_of(right_batches) == 1;
  const View left = binder.input(0, all_axes(binder.facts()[0].rank()), single ? Fit::rows : Fit::lanes);
  const int64_t rows = single ? count_of(extents) / extents.back() : extents[extents.rank() - 2];

  Nest batches;
  int64_t pitch = left.strides[left.rank() - 2];
  if (!single) {
    const Extents batch_extents = leading(extents);
    const Strided left_batches{leading(left.extents), leading(left.strides)};
    batches = Nest(
        std::array{left_batches.broadcast_to(batch_extents), Strided::dense(right_batches).broadcast_to(batch_extents)},
        all_axes(batch_extents.rank()));
  } else if (left.count() > 0) {
    pitch = left.reshaped({rows, left.extents.back()}).value().strides[0];
  }
  Gemm gemm{
      .kernel = "gemm",
      .batches = batches.count(),
      .rows = rows,
      .right = right,
      .locate =
          [=](int64_t batch, Interval some, const float** starts) {
            rows_of(left.data() + batches.offsets(batch)[0] + some.begin * pitch, pitch, some.size(), 0, starts);
          },
      .product = [=](int64_t batch) { return Gemm::Product{batches.offsets(batch)[1], batch * rows}; },
  };
  Epilogue epilogue(cpu.isa, binder, program, {all_axes(extents.rank())});
  binder.add(gemm_task(cpu, binder.threads(), std::move(gemm), std::move(epilogue)));
}

}  // namespace

Offer matmul_kernel(const Problem& problem, Device& device) {
  const auto* matmul = problem.as_f32<MatMul>();
  if (matmul == nullptr) return {};
  const bool transposed = matmul->transpose_b;
  if (const Tensor& weights = problem.inputs[1].constant; weights && weights.count() > 0) {
    const auto right = pack_constant(device, weights, packing_layout(Strided::dense(weights.extents()), transposed));
    return Step{
        [=, &cpu = device.cpu, program = problem.epilogue](Binder& binder) { bind_matmul(binder, cpu, right, program); },
        InputSet{0b10}};
  }
  return Step{[=, &cpu = device.cpu, program = problem.epilogue](Binder& binder) {
    const View right = binder.input(1);
    bind_matmul(binder, cpu, pack_each_run(cpu, binder, right.as(packing_layout(right, transposed))), program);
  }};
}

}  // namespace sprat::cpu
