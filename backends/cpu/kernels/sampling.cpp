// GridSample and RoiAlign, channels last: each output pixel is a blend of whole input pixels.

#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/lanewise.hpp"
#include "ops/sampling/grid.hpp"
#include "ops/sampling/regions.hpp"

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

// An average of bilinear samples is separable: a pixel's weight is that of its row times that of its column.
class RegionPooler {
 public:
  RegionPooler(Binder& binder, RoiAlign op, Blend blend)
      : op_(std::move(op)),
        blend_(blend),
        input_(binder.input(0, channels_last(4), Fit::lanes)),
        regions_(binder.input(1, {0, 1}, Fit::dense)),
        images_(binder.input(2, {0}, Fit::dense)),
        output_(binder.output(channels_last(4), Fit::lanes)) {}

  size_t scratch_bytes() const {
    return Scratch::bytes_for<Tap>(room(0)) + Scratch::bytes_for<Tap>(room(1) * op_.bins[1]) +
           Scratch::bytes_for<std::span<Tap>>(op_.bins[1]) + Scratch::bytes_for<float*>(room(0) * room(1)) +
           Scratch::bytes_for<float>(room(0) * room(1));
  }

  void run(const Workspace& workspace) const {
    const int64_t count = regions_.extents[0];
    for (int64_t region = 0; region < count; ++region) image_in(images_.data<int64_t>()[region], input_.extents[0]);
    parallel(workspace.executor, static_cast<double>(output_.count()), count, [&](Interval share, int thread) {
      for (int64_t region = share.begin; region < share.end; ++region) pool(region, Scratch(workspace.scratch(thread)));
    });
  }

 private:
  struct Tap {
    int64_t source;
    float weight;
  };

  // For the taps of one bin.
  int64_t room(int axis) const {
    const int64_t size = input_.extents[2 + axis];
    return op_.sampling_ratio > 0 ? std::min(size, 2 * op_.sampling_ratio) : size;
  }

  // Each source occurs once.
  std::span<Tap> find_taps(int64_t region, int axis, int64_t bin, Tap* memory) const {
    std::span<Tap> taps(memory, 0);
    const float* box = regions_.data() + region * 4;
    op_.sample(
        axis, input_.extents[2 + axis], box[1 - axis], box[3 - axis], bin, [&taps](int64_t source, double weight) {
          auto known = std::find_if(taps.rbegin(), taps.rend(), [&](const Tap& tap) { return tap.source == source; });
          if (known == taps.rend()) {
            taps = {taps.data(), taps.size() + 1};
            *(known = taps.rbegin()) = {source, 0};
          }
          known->weight += static_cast<float>(weight);
        });
    return taps;
  }

  void pool(int64_t region, Scratch scratch) const {
    auto* row_memory = scratch.take<Tap>(room(0));
    auto* column_memory = scratch.take<Tap>(room(1) * op_.bins[1]);
    auto* columns = scratch.take<std::span<Tap>>(op_.bins[1]);
    auto* pixels = scratch.take<const float*>(room(0) * room(1));
    auto* weights = scratch.rest<float>();
    const float* image = input_.data() + images_.data<int64_t>()[region] * input_.strides[0];
    for (int64_t x = 0; x < op_.bins[1]; ++x) columns[x] = find_taps(region, 1, x, column_memory + x * room(1));
    for (int64_t y = 0; y < op_.bins[0]; ++y) {
      const std::span<Tap> rows = find_taps(region, 0, y, row_memory);
      float* line = output_.data() + region * output_.strides[0] + y * output_.strides[2];
      for (int64_t x = 0; x < op_.bins[1]; ++x) {
        int64_t count = 0;
        for (const Tap& row : rows) {
          for (const Tap& column : columns[x]) {
            pixels[count] = image + row.source * input_.strides[2] + column.source * input_.strides[3];
            weights[count++] = row.weight * column.weight;
          }
        }
        blend_(pixels, weights, count, input_.extents[1], line + x * output_.strides[3]);
      }
    }
  }

  RoiAlign op_;
  Blend blend_;
  View input_;
  View regions_;
  View images_;
  View output_;
};

}  // namespace

Offer grid_sample_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as_f32<GridSample>();
  if (op == nullptr || problem.epilogue) return {};
  if (problem.inputs[1].element != Element::f32) return Decline{"the grid is not float32"};
  if (problem.inputs[0].rank() > 2 + most_grid_axes) return Decline{"more than three spatial axes"};
  return Step{[op = *op, blend = lanewise_leaves(device.cpu.isa).blend](Binder& binder) {
    bind_grid_sample(binder, op, blend);
  }};
}

Offer roi_align_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as_f32<RoiAlign>();
  if (op == nullptr || problem.epilogue) return {};
  if (op->maximum) return Decline{"it takes the maximum"};
  if (problem.inputs[2].element != Element::i64) return Decline{"the batch indices are not int64"};
  return Step{[op = *op, blend = lanewise_leaves(device.cpu.isa).blend](Binder& binder) {
    const RegionPooler pooler(binder, op, blend);
    binder.add(
        {"roi_align", 0, pooler.scratch_bytes(), [pooler](const Workspace& workspace) { pooler.run(workspace); }});
  }};
}

}  // namespace sprat::cpu
