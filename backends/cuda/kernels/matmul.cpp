// Matrix products.
#include "ops/algebra/matmul.hpp"

#include "backends/cuda/kernels/products/batches.hpp"
#include "backends/cuda/kernels/products/multiplier.hpp"

namespace sprat::cuda {
namespace {

// The same layout with an axis of size 1 before its last `after` ones.
Strided with_unit_axis(Strided layout, int after) {
  layout.extents.insert(layout.extents.end() - after, 1);
  layout.strides.insert(layout.strides.end() - after, 0);
  return layout;
}

// [matrices..., columns, one tap, depth]
Strided as_right(const Strided& factor, bool transposed) {
  const int rank = factor.rank();
  return with_unit_axis(transposed ? factor : factor.permuted(with_innermost(all_axes(rank), rank - 2)), 1);
}

Product product_of(const View& left, const View& right, const Extents& output) {
  const int64_t columns = output.back();
  const int64_t rows = count_of(output) / columns;
  if (count_of({right.extents.begin(), right.extents.end() - 3}) == 1) {
    // Then all the left matrices are rows of a single product, if they lie so.
    if (const auto matrix = left.reshaped({rows, left.extents.back()})) {
      const Strided weights = right.reshaped({columns, 1, right.extents.back()}).value();
      return {"gemm", left.as(*matrix), right.as(weights), Strided::dense({1, rows, columns})};
    }
  }
  const int rank = output.rank();
  return {"gemm", with_rank(left, rank), with_rank(right, rank + 1), with_unit_axis(Strided::dense(output), 2)};
}

Offer matmul_kernel(const Problem& problem, Device& device) {
  const auto* matmul = problem.as_f32<MatMul>();
  if (matmul == nullptr) return {};
  const int rank = problem.output.rank();
  if (rank > most_loops + 2) return Decline{"too many axes"};
  const auto arrange = [transposed = matmul->transpose_b](const Strided& right) { return as_right(right, transposed); };
  const Multiplier multiplier(problem, device, rank - 1, true, arrange);
  const auto bind = [multiplier](Binder& binder) {
    multiplier.bind(binder, product_of(binder.input(0), multiplier.right(binder), binder.output_extents()));
  };
  return Step{bind, multiplier.packed()};
}

const Registered<Kernel> kernels{{"matmul", matmul_kernel}};

}  // namespace
}  // namespace sprat::cuda
