// Reductions of floats. Long ones go in stages of fixed length, which bounds the error and gives threads their parts.

#include "ops/reduce.hpp"

#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/lanewise.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t most_rows = 64;
constexpr int64_t most_length = 8192;

// Folds each piece of the middle axis of [outer, reduced, inner] into `to`, which is dense [outer, pieces, inner].
Task stage_task(const LanewiseLeaves& leaves, Fold fold, float scale, const View& from, const View& to) {
  const int64_t pieces = to.extents[1];
  const int64_t inner = to.extents[2];
  const bool along_lanes = inner == 1 && from.strides[1] == 1;
  return {.kernel = "reduce",
          .run = [=, &leaves, cycles = static_cast<double>(from.count()) / 4](const Workspace& workspace) {
            parallel(workspace.executor, cycles, to.extents[0] * pieces, [&](Interval share, int) {
              for (int64_t i = share.begin; i < share.end; ++i) {
                const Interval piece = share_of(from.extents[1], i % pieces, pieces);
                const float* first = from.data() + i / pieces * from.strides[0] + piece.begin * from.strides[1];
                float* result = to.data() + i * inner;
                if (along_lanes) {
                  leaves.fold_each[static_cast<size_t>(fold)]({first, 0, result, 0, 1, piece.size()}, scale);
                  continue;
                }
                std::array<const float*, most_rows> rows;
                for (int64_t row = 0; row < piece.size(); ++row) rows[row] = first + row * from.strides[1];
                leaves.fold_together[static_cast<size_t>(fold)](rows.data(), piece.size(), inner, scale, result);
              }
            });
          }};
}

// The order of the output's axes that follows from the input's.
Extents output_order(const Extents& order, const Extents& reduced, bool keep_axes) {
  if (keep_axes) return order;
  Extents kept;
  for (const int64_t axis : order) {
    const auto* place = std::ranges::lower_bound(reduced, axis);
    if (place == reduced.end() || *place != axis) kept.push_back(axis - (place - reduced.begin()));
  }
  return kept;
}

void bind_reduce(Binder& binder, const LanewiseLeaves& leaves, const Reduce& op) {
  View input = binder.input(0);
  if (input.count() == 0) return reference_step(op).bind(binder);
  const Extents axes = Reduce::axes(binder.facts()).value();
  const auto is_reduced = [&](int64_t axis) { return std::ranges::binary_search(axes, axis); };

  // The kept axes that lie inside all reduced ones stay inside; the others go outside.
  Extents order = order_of(input);
  std::ranges::stable_partition(order, [&](int64_t axis) { return input.extents[axis] == 1; });
  auto* inside = std::find_if(order.rbegin(), order.rend(), is_reduced).base();
  std::stable_partition(order.begin(), inside, std::not_fn(is_reduced));
  int64_t inner = 1;
  for (const int64_t axis : std::span(inside, order.end())) inner *= input.extents[axis];
  const int64_t outer = count_of(binder.output_extents()) / inner;
  const Extents sizes{outer, input.count() / outer / inner, inner};

  auto folded = input.permuted(order).reshaped(sizes);
  if (!folded || !fits(*folded, all_axes(3), Fit::lanes)) {
    input = binder.input(0, order, Fit::dense);
    folded = input.permuted(order).reshaped(sizes);
  }
  const Fold fold = op.kind == Reduce::Kind::max ? Fold::max : (op.kind == Reduce::Kind::min ? Fold::min : Fold::sum);
  for (View from = input.as(folded.value());;) {
    const int64_t pieces = divide_up(from.extents[1], inner == 1 && from.strides[1] == 1 ? most_length : most_rows);
    if (pieces == 1) {
      const View output = binder.output(output_order(order, axes, op.keep_axes), Fit::dense);
      const Strided result{{outer, 1, inner}, {inner, inner, 1}, output.offset};
      const float scale = op.kind == Reduce::Kind::mean ? 1 / static_cast<float>(sizes[1]) : 1;
      return binder.add(stage_task(leaves, fold, scale, from, output.as(result)));
    }
    const View partial = binder.floats({outer, pieces, inner});
    binder.add(stage_task(leaves, fold, 1, from, partial));
    from = partial;
  }
}

}  // namespace

Offer reduce_kernel(const Problem& problem, Device& device) {
  const auto* reduce = problem.as_f32<Reduce>();
  if (reduce == nullptr || problem.epilogue) return {};
  return Step{
      [&leaves = lanewise_leaves(device.cpu.isa), op = *reduce](Binder& binder) { bind_reduce(binder, leaves, op); }};
}

}  // namespace sprat::cpu
