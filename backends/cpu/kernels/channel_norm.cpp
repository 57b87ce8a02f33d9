// Instance and group normalization of images that lie channels last, as convolutions leave them.

#include <cmath>

#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/lanewise.hpp"
#include "ops/reductions/normalize.hpp"
#include "ops/windows/window.hpp"

namespace sprat::cpu {
namespace {

// Of (x, mean), and of (x, mean, factor).
Program squared_distance() { return {2, {{{Function::sub}, {0, 1}}, {{Function::mul}, {2, 2}}}}; }
Program standardized() { return {3, {{{Function::sub}, {0, 1}}, {{Function::mul}, {3, 2}}}}; }

// The axes after the first that hold channels, if those lie innermost: one, or groups and their members. Otherwise 0.
int channel_axes(const View& input) {
  const auto is_innermost = [&](int axis) { return input.extents[axis] > 1 && input.strides[axis] == 1; };
  if (is_innermost(1)) return 1;
  return input.rank() > 3 && is_innermost(2) && count_of(spatial(input.extents)) > input.extents[2] ? 2 : 0;
}

Extents order_for(int rank, int channel_axes) {
  return channel_axes == 1 ? channels_last(rank) : with_innermost(channels_last(rank), 2);
}

// Several pixels make one row if they have few channels.
int64_t columns_for(const Extents& extents, int64_t channels) {
  constexpr int64_t long_row = 64;
  const int64_t pixels = count_of(extents) / extents[0] / channels;
  int64_t together = std::max<int64_t>(long_row / channels, 1);
  while (pixels % together != 0) --together;
  return together * channels;
}

// Each block of rows gives the mean and the variance of each column. Those are joined in double, and then applied.
class ChannelNorm {
 public:
  ChannelNorm(Binder& binder, Isa isa, int channel_axes, float epsilon, const std::optional<Program>& program)
      : epsilon_(epsilon),
        sum_(lanewise_leaves(isa).fold_together[static_cast<size_t>(Fold::sum)]),
        square_(isa, squared_distance()),
        standardize_(isa, standardized()),
        input_(binder.input(0, order_for(binder.output_extents().rank(), channel_axes), Fit::dense)),
        members_(channel_axes == 2 ? input_.extents[2] : 1),
        columns_(columns_for(input_.extents, input_.extents[1] * members_)),
        rows_(input_.count() / input_.extents[0] / columns_),
        blocks_(divide_up(rows_, block_rows)),
        epilogue_(isa, binder, program, {order_for(input_.rank(), channel_axes), columns_, false}),
        moments_(binder.floats({input_.extents[0] * blocks_, 2, columns_})) {}

  size_t scratch_bytes() const { return Scratch::bytes_for<float>(block_rows * columns_); }

  void run(const Workspace& workspace) const {
    const auto cycles = static_cast<double>(input_.count());
    const auto for_each = [&](double share, int64_t count, auto body) {
      parallel(workspace.executor, share * cycles, count, [&](Interval some, int thread) {
        for (int64_t i = some.begin; i < some.end; ++i) body(i, Scratch(workspace.scratch(thread)).rest<float>());
      });
    };
    const int64_t images = input_.extents[0];
    for_each(0.5, images * blocks_, [&](int64_t block, float* scratch) { measure(block, scratch); });
    for_each(0.05, images * input_.extents[1], [&](int64_t plane, float*) { join(plane); });
    for_each(0.5, images * blocks_, [&](int64_t block, float*) { apply(block); });
  }

 private:
  static constexpr int64_t block_rows = 64;

  Interval rows_of(int64_t block) const {
    const int64_t first = block % blocks_ * block_rows;
    return Interval{first, std::min(rows_, first + block_rows)}.shifted(block / blocks_ * rows_);
  }
  // The variances follow.
  float* means(int64_t block) const { return moments_.data() + 2 * block * columns_; }

  void average(const float* matrix, int64_t rows, float* to) const {
    std::array<const float*, block_rows> starts;
    for (int64_t row = 0; row < rows; ++row) starts[row] = matrix + row * columns_;
    sum_(starts.data(), rows, columns_, 1 / static_cast<float>(rows), to);
  }

  void measure(int64_t block, float* squares) const {
    const Interval rows = rows_of(block);
    const float* first = input_.data() + rows.begin * columns_;
    average(first, rows.size(), means(block));
    square_.run({{{first, columns_}, {means(block)}}}, squares, columns_, rows.size(), columns_);
    average(squares, rows.size(), means(block) + columns_);
  }

  // Leaves the group's mean and factor in place of the moments of its image's first block.
  void join(int64_t plane) const {
    const int64_t groups = input_.extents[1];
    const int64_t first = plane / groups * blocks_;
    const auto for_columns = [&](auto body) {
      for (int64_t start = plane % groups * members_; start < columns_; start += groups * members_) {
        for (int64_t c = start; c < start + members_; ++c) body(c);
      }
    };
    const auto mean_of = [&](auto term) {
      double sum = 0;
      for (int64_t block = 0; block < blocks_; ++block) {
        const float* own = means(first + block);
        double part = 0;
        for_columns([&](int64_t c) { part += term(own[c], own[columns_ + c]); });
        sum += part * static_cast<double>(std::min(block_rows, rows_ - block * block_rows));
      }
      return sum * static_cast<double>(groups) / static_cast<double>(rows_ * columns_);
    };
    const double mean = mean_of([](double own, double) { return own; });
    const double variance = mean_of([=](double own, double spread) { return spread + (own - mean) * (own - mean); });
    const auto factor = static_cast<float>(1 / std::sqrt(variance + epsilon_));
    for_columns([&](int64_t c) {
      means(first)[c] = static_cast<float>(mean);
      means(first)[columns_ + c] = factor;
    });
  }

  void apply(int64_t block) const {
    const Interval rows = rows_of(block);
    const float* joined = means(block - block % blocks_);
    const Finish to = epilogue_.finish();
    standardize_.run({{{input_.data() + rows.begin * columns_, columns_}, {joined}, {joined + columns_}}},
                     to.at(rows.begin, 0).target, to.pitch, rows.size(), columns_);
    epilogue_.complete(to, rows, {0, columns_});
  }

  float epsilon_;
  decltype(LanewiseLeaves::fold_together)::value_type sum_;
  Arithmetic square_;
  Arithmetic standardize_;
  View input_;
  int64_t members_;  // Of a group.
  int64_t columns_;
  int64_t rows_;  // Of one image.
  int64_t blocks_;
  Epilogue epilogue_;
  View moments_;
};

Offer channel_norm_kernel(const Problem& problem, Device& device) {
  const auto* normalize = problem.as_f32<Normalize>();
  if (normalize == nullptr || normalize->axis != 2 || !normalize->centred) return {};
  // A gain along the last axis marks a layer norm, whose readers want that axis innermost.
  if (std::ranges::any_of(problem.inputs, [](const Fact& input) { return input.rank() == 1; })) return {};
  Offer offer = normalize_kernel(problem, device);
  if (Step* step = std::get_if<Step>(&offer)) {
    step->bind = [by_lanes = step->bind, isa = device.cpu.isa, op = *normalize,
                  program = problem.epilogue](Binder& binder) {
      const int axes = channel_axes(binder.input(0));
      if (axes == 0) return by_lanes(binder);
      const ChannelNorm norm(binder, isa, axes, op.epsilon, program);
      binder.add(
          {"channel norm", 0, norm.scratch_bytes(), [norm](const Workspace& workspace) { norm.run(workspace); }});
    };
  }
  return offer;
}

const Registered<Kernel> kernels{{"cpu-channel-norm", channel_norm_kernel, Preference::first}};

}  // namespace
}  // namespace sprat::cpu
