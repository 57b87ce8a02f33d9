// Conversions to and from blocked images, and Concats whose parts end inside a block: a view, or one task of copies.

#include <numeric>

#include "backends/cpu/copy.hpp"
#include "backends/cpu/kernel.hpp"
#include "ops/windows/blocked.hpp"

namespace sprat::cpu {
namespace {

// `blocks` runs of `count` channels, from channel `first` on and `lanes` apart, as [batch, blocks, height, width,
// count]. Each run lies within a block.
View runs_of(const View& image, int64_t first, int64_t blocks, int64_t count, int64_t lanes) {
  if (image.rank() == 5) return image.as(image.sliced(1, first / lanes, blocks).sliced(4, first % lanes, count));
  View runs = image.as(image.sliced(1, first, blocks, lanes));
  runs.extents.push_back(count);
  runs.strides.push_back(image.strides[1]);
  return runs;
}

// Each block of `from` lands in one block of `to`, or in two.
void copy_channels(const View& from, int64_t channels, const View& to, int64_t start, int64_t lanes,
                   std::vector<Task>& copies) {
  const auto copy = [&](int64_t first, int64_t blocks, int64_t count) {
    if (blocks <= 0 || count <= 0) return;
    copies.push_back(
        copy_task(runs_of(from, first, blocks, count, lanes), runs_of(to, start + first, blocks, count, lanes)));
  };
  const int64_t cut = lanes - start % lanes;
  for (const Interval part : {Interval{0, cut}, Interval{cut, lanes}}) {
    const int64_t blocks = channels / lanes + static_cast<int>(channels % lanes >= part.end);
    copy(part.begin, blocks, part.size());
    copy(blocks * lanes + part.begin, 1, std::min(part.size(), channels - blocks * lanes - part.begin));
  }
}

std::optional<Strided> as_view(const Reblock& op, const View& input, const Extents& output) {
  if (op.channels.size() > 1) return {};
  if (op.lanes == 0) {
    const auto plain = input.rank() == 4
                           ? input
                           : input.permuted({0, 1, 4, 2, 3})
                                 .reshaped({output[0], input.extents[1] * input.extents[4], output[2], output[3]});
    return plain ? std::optional(plain->sliced(1, 0, output[1])) : std::nullopt;
  }
  if (op.channels[0] % op.lanes != 0) return {};
  const View blocked = runs_of(input, 0, output[1], op.lanes, op.lanes);
  return blocked.is_dense() ? std::optional<Strided>(blocked) : std::nullopt;
}

void bind_reblock(Binder& binder, const Reblock& op) {
  const Extents& extents = binder.output_extents();
  if (const auto view = as_view(op, binder.input(0), extents)) return binder.alias(binder.input(0).as(*view));
  const View output = binder.output(all_axes(extents.rank()), Fit::dense);
  const int64_t lanes = op.lanes > 0 ? op.lanes : binder.input(0).extents[4];
  std::vector<Task> copies;
  if (op.lanes > 0 && std::reduce(op.channels.begin(), op.channels.end()) % lanes != 0) {
    const View last =
        output.as(output.sliced(1, extents[1] - 1, 1));  // Clearing all of it is faster than its spare lanes.
    copies.push_back(copy_task(zeros(last.extents), last));
  }
  int64_t start = 0;
  for (int i = 0; i < op.channels.rank(); ++i) {
    copy_channels(binder.input(i), op.channels[i], output, start, lanes, copies);
    start += op.channels[i];
  }
  binder.add({.kernel = op.channels.size() > 1 ? "blocked concat" : "convert layout",
              .run = [copies = std::move(copies)](const Workspace& workspace) {
                for (const Task& copy : copies) copy.run(workspace);
              }});
}

Offer reblock_kernel(const Problem& problem, Device& /*device*/) {
  const auto* reblock = problem.as<Reblock>();
  if (reblock == nullptr || problem.epilogue) return {};
  return Step{[op = *reblock](Binder& binder) { bind_reblock(binder, op); }};
}

const Registered<Kernel> kernels{{"cpu-reblock", reblock_kernel}};

}  // namespace
}  // namespace sprat::cpu
