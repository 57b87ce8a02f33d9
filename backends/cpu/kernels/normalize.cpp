// Norms and softmax, one contiguous lane at a time.

#include "ops/reductions/normalize.hpp"

#include "backends/cpu/blocks.hpp"
#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/lanewise.hpp"
#include "backends/cpu/sweep.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t block_elements = 2048;

class Normalizer final : public Sweep {
 public:
  Normalizer(Binder& binder, Isa isa, const Normalize& op, const std::optional<Program>& program)
      : op_(op),
        leaf_(lanewise_leaves(isa).normalize),
        order_(all_axes(binder.output_extents().rank())),
        length_(count_of(Extents(binder.output_extents().begin() + op.axis, binder.output_extents().end()))),
        input_(binder.input(0, order_, length_ == binder.output_extents().back() ? Fit::rows : Fit::dense)),
        pitch_(input_.reshaped({input_.count() / length_, length_}).value().strides[0]),
        epilogue_(isa, binder, program, {.order = order_, .columns = length_, .leaves_finish = false}) {
    source = matrix_of(input_, order_, length_);
    target = epilogue_.matrix();
    cycles = static_cast<double>(input_.count());
  }

  void run(Interval lanes, Ends ends, std::byte* /*scratch*/) const override {
    const float* from = ends.source != nullptr ? ends.source : input_.data();
    const Finish to = epilogue_.finish(ends.target);
    const int64_t step = divide_up(block_elements, length_);
    for (int64_t lane = lanes.begin; lane < lanes.end; lane += step) {
      const int64_t rows = std::min(step, lanes.end - lane);
      leaf_({from + lane * pitch_, pitch_, to.at(lane, 0).target, to.pitch, rows, length_}, op_.epsilon, op_.centred);
      epilogue_.complete(to, {lane, lane + rows}, {0, length_});
    }
  }

 private:
  Normalize op_;
  decltype(LanewiseLeaves::normalize) leaf_;
  Extents order_;
  int64_t length_;
  View input_;
  int64_t pitch_;
  Epilogue epilogue_;
};

// Along an axis that is not the innermost, neighbouring lanes advance together.
void bind_softmax(Binder& binder, const LanewiseLeaves& leaves, int axis) {
  constexpr int64_t longest_column = 256;
  constexpr int64_t least_columns = 8;
  const int64_t length = binder.output_extents()[axis];
  Extents order = order_of(binder.input(0));
  const bool goes_down =
      order.back() != axis && length <= longest_column && binder.output_extents()[order.back()] >= least_columns;
  if (!goes_down) order = with_innermost(order, axis);
  const View input = binder.input(0, order, Fit::lanes);
  const View output = binder.output(order, Fit::lanes);
  binder.may_overwrite(input);
  order = with_innermost(order, axis);
  Nest nest(std::array<Strided, 2>{input, output}, std::span(order).first(order.size() - 1));
  // A block must be worth a call.
  const auto worth = [&](const Nest::Loop& loop) { return std::min(loop.count * length, block_elements / 4); };
  const Nest::Loop lanes = goes_down ? nest.pop() : nest.pop_best(worth);
  const Blocks blocks(std::move(nest), lanes, {length}, goes_down ? 64 * length : block_elements, length);

  const auto run_block = [=, &leaves](const Blocks::Block& block) {
    const float* from = input.data() + block.offsets[0];
    float* to = output.data() + block.offsets[1];
    if (!goes_down) return leaves.softmax({from, lanes.strides[0], to, lanes.strides[1], block.rows, length});
    leaves.softmax_down({from, input.strides[axis], to, output.strides[axis], length, block.rows});
  };
  binder.add(
      {.kernel = "softmax", .run = [=, cycles = 2 * static_cast<double>(input.count())](const Workspace& workspace) {
         parallel(workspace.executor, cycles, blocks.count(), [&](Interval share, int) {
           for (int64_t i = share.begin; i < share.end; ++i) run_block(blocks[i]);
         });
       }});
}

}  // namespace

Offer normalize_kernel(const Problem& problem, Device& device) {
  const auto* normalize = problem.as_f32<Normalize>();
  if (normalize == nullptr) return {};
  return Step{[isa = device.cpu.isa, op = *normalize, program = problem.epilogue](Binder& binder) {
    binder.add(sweep_task({"normalize"}, std::make_shared<Normalizer>(binder, isa, op, program)));
  }};
}

Offer softmax_kernel(const Problem& problem, Device& device) {
  const auto* softmax = problem.as_f32<Softmax>();
  if (softmax == nullptr || problem.epilogue) return {};
  return Step{[&leaves = lanewise_leaves(device.cpu.isa), axis = softmax->axis](Binder& binder) {
    bind_softmax(binder, leaves, axis);
  }};
}

const Registered<Kernel> kernels{{"cpu-normalize", normalize_kernel}, {"cpu-softmax", softmax_kernel}};

}  // namespace sprat::cpu
