// Norms and softmax, one contiguous lane at a time.

#include "ops/normalize.hpp"

#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/nest.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/lanewise.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t block_elements = 2048;

void bind_normalize(Binder& binder, Isa isa, const Normalize& op, const std::optional<Program>& program) {
  const Extents& extents = binder.output_extents();
  const Extents order = all_axes(extents.rank());
  const int64_t length = count_of(Extents(extents.begin() + op.axis, extents.end()));
  const int64_t lanes = count_of(extents) / length;
  const View input = binder.input(0, order, length == extents.back() ? Fit::rows : Fit::dense);
  const int64_t pitch = input.reshaped({lanes, length}).value().strides[0];
  const Epilogue epilogue(isa, binder, program, {.order = order, .columns = length, .leaves_finish = false});
  const auto normalize = lanewise_leaves(isa).normalize;

  binder.add({.kernel = "normalize", .run = [=](const Workspace& workspace) {
                const Finish output = epilogue.finish();
                const int64_t step = divide_up(block_elements, length);
                parallel(workspace.executor, static_cast<double>(lanes * length), lanes, [&](Interval share, int) {
                  for (int64_t lane = share.begin; lane < share.end; lane += step) {
                    const int64_t rows = std::min(step, share.end - lane);
                    normalize(
                        {input.data() + lane * pitch, pitch, output.at(lane, 0).target, output.pitch, rows, length},
                        op.epsilon, op.centred);
                    epilogue.complete({lane, lane + rows}, {0, length});
                  }
                });
              }});
}

void bind_softmax(Binder& binder, Isa isa, int axis) {
  const Extents order = with_innermost(order_of(binder.input(0)), axis);
  const View input = binder.input(0, order, Fit::lanes);
  const View output = binder.output(order, Fit::lanes);
  binder.may_overwrite(input);
  const int64_t length = input.extents[axis];
  Nest nest(std::array<Strided, 2>{input, output}, std::span(order).first(order.size() - 1));
  const Nest::Loop lanes = nest.pop();
  const Blocks blocks(std::move(nest), lanes, {length}, block_elements, length);
  const auto softmax = lanewise_leaves(isa).softmax;

  binder.add(
      {.kernel = "softmax", .run = [=, cycles = 2 * static_cast<double>(input.count())](const Workspace& workspace) {
         parallel(workspace.executor, cycles, blocks.count(), [&](Interval share, int) {
           for (int64_t i = share.begin; i < share.end; ++i) {
             const Blocks::Block block = blocks[i];
             softmax({input.data() + block.offsets[0], lanes.strides[0], output.data() + block.offsets[1],
                      lanes.strides[1], block.rows, length});
           }
         });
       }});
}

}  // namespace

Offer normalize_kernel(const Problem& problem, Device& device) {
  const auto* normalize = problem.as_f32<Normalize>();
  if (normalize == nullptr) return {};
  return Step{[isa = device.cpu.isa, op = *normalize, program = problem.epilogue](Binder& binder) {
    bind_normalize(binder, isa, op, program);
  }};
}

Offer softmax_kernel(const Problem& problem, Device& device) {
  const auto* softmax = problem.as_f32<Softmax>();
  if (softmax == nullptr || problem.epilogue) return {};
  return Step{[isa = device.cpu.isa, axis = softmax->axis](Binder& binder) { bind_softmax(binder, isa, axis); }};
}

}  // namespace sprat::cpu
