#include "backends/cpu/thin_product.hpp"

#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/attention.hpp"
#include "backends/nest.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t most_rows = 4;
constexpr int64_t least_run = 16;  // Of contiguous floats in the right operand.
constexpr int64_t part_columns = 256;

// `right` is [..., depth, columns], and contiguous along one of the two.
void multiply_in_place(Binder& binder, Isa isa, const View& right, const std::optional<Program>& program) {
  const Extents& extents = binder.output_extents();
  const int rank = extents.rank();
  const View left = binder.input(0, all_axes(binder.facts()[0].rank()), Fit::lanes).batched_as(extents);
  const Nest batches(std::array<Strided, 2>{left, right}, all_axes(rank - 2));
  const Epilogue epilogue(isa, binder, program, {.order = all_axes(rank), .leaves_finish = false});
  const int64_t rows = extents[rank - 2];
  const int64_t depth = left.extents.back();
  const int64_t columns = extents.back();
  const int64_t parts = divide_up(columns, part_columns);

  const auto multiply_part = [=, &leaves = attention_leaves(isa)](int64_t batch, Interval some) {
    const Nest::Offsets offsets = batches.offsets(batch);
    const Finish finish = epilogue.finish();
    FewRows product{.left = left.data() + offsets[0],
                    .left_pitch = left.strides[rank - 2],
                    .rows = rows,
                    .right = right.data() + offsets[1] + some.begin * right.strides.back(),
                    .right_pitch = right.strides.back(),
                    .keys = some.size(),
                    .depth = depth,
                    .target = finish.at(batch * rows, some.begin).target,
                    .pitch = finish.pitch};
    if (right.strides[rank - 2] == 1) {
      leaves.dot(product);
    } else {
      product.right_pitch = right.strides[rank - 2];
      std::swap(product.keys, product.depth);
      for (int64_t row = 0; row < rows; ++row) std::fill_n(product.target + row * product.pitch, some.size(), 0.0F);
      leaves.weigh(product);
    }
    epilogue.complete(finish, {batch * rows, (batch + 1) * rows}, some);
  };
  const double flops = 2 * static_cast<double>(count_of(extents)) * static_cast<double>(depth);
  binder.add({.kernel = "thin gemm", .flops = flops, .run = [=](const Workspace& workspace) {
                parallel(workspace.executor, flops / 8, batches.count() * parts, [&](Interval share, int) {
                  for (int64_t part = share.begin; part < share.end; ++part) {
                    multiply_part(part / parts, share_of(columns, part % parts, parts, least_run));
                  }
                });
              }});
}

// The right operand as [..., depth, columns], if the product that is being bound is thin and can read it.
std::optional<View> readable_right(const Binder& binder, const MatMul& op) {
  const Extents& extents = binder.output_extents();
  const int rank = extents.rank();
  View right = binder.input(1).batched_as(extents);
  const int64_t matrices =
      binder.input(1).count() / std::max<int64_t>(right.extents[rank - 2] * right.extents.back(), 1);
  if (count_of(extents) / extents.back() > most_rows * matrices) return {};
  if (op.transpose_b) {
    std::swap(right.extents[rank - 2], right.extents.back());
    std::swap(right.strides[rank - 2], right.strides.back());
  }
  const int along = right.strides[rank - 2] == 1 ? rank - 2 : rank - 1;
  return right.strides[along] == 1 && right.extents[along] >= least_run ? std::optional(right) : std::nullopt;
}

}  // namespace

bool add_thin_product(Binder& binder, Isa isa, const MatMul& op, const std::optional<Program>& program) {
  const std::optional<View> right = readable_right(binder, op);
  if (right) multiply_in_place(binder, isa, *right, program);
  return right.has_value();
}

}  // namespace sprat::cpu
