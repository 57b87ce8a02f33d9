// GridSample, channels last: each output pixel is a blend of whole input pixels.

#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/lanewise.hpp"
#include "ops/sampling/grid.hpp"

namespace sprat::cpu {
namespace {

using Blend = decltype(LanewiseLeaves::blend);

constexpr int most_scalar_channels = 4;
constexpr int most_grid_axes = 3;
constexpr int most_grid_taps = 4 * 4 * 4;

void sample_point(const GridSample& op, Blend blend, const View& input, int64_t image, const float* point, float* to) {
  const int axes = input.rank() - 2;
  std::array<const float*, most_grid_taps> pixels;
  std::array<float, most_grid_taps> weights;
  pixels[0] = input.data() + image * input.strides[0];
  weights[0] = 1;
  int count = 1;
  for (int axis = 0; axis < axes; ++axis) {
    const GridSample::Spread spread = op.spread(point[op.entry_of(axis, axes)], input.extents[2 + axis]);
    // Backward, since the first tap's pixels take the place of those so far.
    for (int tap = spread.count - 1; tap >= 0; --tap) {
      const int64_t offset = spread.sources[tap] * input.strides[2 + axis];
      for (int i = 0; i < count; ++i) {
        pixels[tap * count + i] = pixels[i] + offset;
        weights[tap * count + i] = weights[i] * static_cast<float>(spread.weights[tap]);
      }
    }
    count *= spread.count;
  }
  const int64_t channels = input.extents[1];
  if (channels > most_scalar_channels) return blend(pixels.data(), weights.data(), count, channels, to);
  for (int64_t channel = 0; channel < channels; ++channel) {
    float sum = 0;
    for (int i = 0; i < count; ++i) sum += weights[i] * pixels[i][channel];
    to[channel] = sum;
  }
}

void bind_grid_sample(Binder& binder, const GridSample& op, Blend blend) {
  const View input = binder.input(0, channels_last(binder.facts()[0].rank()), Fit::lanes);
  const View grid = binder.input(1, all_axes(binder.facts()[1].rank()), Fit::dense);
  const View output = binder.output(channels_last(grid.rank()), Fit::dense);
  const int64_t channels = input.extents[1];
  const int64_t points = output.count() / channels;
  const int64_t points_per_image = points / input.extents[0];
  const auto cycles = static_cast<double>(points * (100 + channels));
  binder.add({.kernel = "grid_sample", .run = [=](const Workspace& workspace) {
                parallel(workspace.executor, cycles, points, [&](Interval share, int) {
                  for (int64_t point = share.begin; point < share.end; ++point) {
                    sample_point(op, blend, input, point / points_per_image, grid.data() + point * grid.extents.back(),
                                 output.data() + point * channels);
                  }
                });
              }});
}

Offer grid_sample_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as_f32<GridSample>();
  if (op == nullptr || problem.epilogue) return {};
  if (problem.inputs[1].element != Element::f32) return Decline{"the grid is not float32"};
  if (problem.inputs[0].rank() > 2 + most_grid_axes) return Decline{"more than three spatial axes"};
  return Step{[op = *op, blend = lanewise_leaves(device.cpu.isa).blend](Binder& binder) {
    bind_grid_sample(binder, op, blend);
  }};
}

const Registered<Kernel> kernels{{"cpu-grid-sample", grid_sample_kernel}};

}  // namespace
}  // namespace sprat::cpu
