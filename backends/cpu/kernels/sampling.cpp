// GridSample. Many channels are put last, and blended as vectors; few are gathered one by one, as they lie.

#include "backends/cpu/simd/sampling.hpp"

#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "ops/windows/window.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t least_vector_channels = 8;
constexpr int64_t block_points = 64;

bool suits_leaf(const Extents& input) {
  const auto is_short = [](int64_t size) { return size > 0 && size <= Sampling::longest_axis; };
  return std::ranges::all_of(spatial(input), is_short) && std::in_range<int32_t>(count_of(input) / input[0]);
}

void bind_grid_sample(Binder& binder, const GridSample& op, SamplingLeaf leaf) {
  const View given = binder.input(0);
  if (!suits_leaf(given.extents)) return reference_step(op).bind(binder);
  const int64_t channels = given.extents[1];
  const bool is_channels_last = channels >= least_vector_channels;
  const auto order = [&](int rank) { return is_channels_last ? channels_last(rank) : all_axes(rank); };
  const View input = binder.input(0, order(given.rank()), Fit::dense);
  const View grid = binder.input(1, all_axes(binder.facts()[1].rank()), Fit::dense);
  const View output = binder.output(order(grid.rank()), Fit::dense);
  const int64_t points = count_of(spatial(output.extents));

  Sampling job{.op = op,
               .rank = input.rank() - 2,
               .channels = channels,
               .is_channels_last = is_channels_last,
               .channel_pitch = input.strides[1],
               .output_pitch = is_channels_last ? channels : points};
  for (int axis = 0; axis < job.rank; ++axis) {
    job.axes[axis] = {static_cast<int32_t>(input.extents[2 + axis]), static_cast<int32_t>(input.strides[2 + axis])};
  }
  const int64_t blocks = divide_up(points, block_points);
  const auto sample = [=](Interval share, int /*thread*/) {
    for (int64_t block = share.begin; block < share.end; ++block) {
      const int64_t image = block / blocks;
      const int64_t first = block % blocks * block_points;
      leaf(job, input.data() + image * input.strides[0], grid.data() + (image * points + first) * job.rank,
           std::min(block_points, points - first),
           output.data() + image * points * channels + first * (is_channels_last ? channels : 1));
    }
  };
  const auto cycles = static_cast<double>(output.count() / channels * (20 + channels));
  binder.add({.kernel = "grid_sample", .run = [=](const Workspace& workspace) {
                parallel(workspace.executor, cycles, input.extents[0] * blocks, sample);
              }});
}

Offer grid_sample_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as_f32<GridSample>();
  if (op == nullptr || problem.epilogue) return {};
  if (problem.inputs[1].element != Element::f32) return Decline{"the grid is not float32"};
  if (problem.inputs[0].rank() > 2 + Sampling::most_axes) return Decline{"more than three spatial axes"};
  return Step{[op = *op, leaf = sampling_leaf(device.cpu.isa)](Binder& binder) { bind_grid_sample(binder, op, leaf); }};
}

const Registered<Kernel> kernels{{"cpu-grid-sample", grid_sample_kernel}};

}  // namespace
}  // namespace sprat::cpu
