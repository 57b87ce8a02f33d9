// Decision trees, with the rows shared among threads.

#include "ops/ml/forest.hpp"

#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {
namespace {

void bind_forest(Binder& binder, const Forest& forest) {
  constexpr double cycles_a_tree = 40;
  const View x = binder.input(0, all_axes(2), Fit::dense);
  const View scores = binder.output(all_axes(2), Fit::dense);
  const int64_t rows = x.extents[0];
  const double cycles = static_cast<double>(rows * forest.tree_count()) * cycles_a_tree;
  binder.add({.kernel = "forest", .run = [=](const Workspace& workspace) {
                parallel(workspace.executor, cycles, rows, [&](Interval share, int) {
                  const size_t first = share.begin * size_of(x.element);
                  forest.score(x.element, x.bytes() + first * x.extents[1], share.end - share.begin, x.extents[1],
                               scores.bytes() + first * scores.extents[1]);
                });
              }});
}

Offer forest_kernel(const Problem& problem, Device& /*device*/) {
  const auto* forest = problem.as<Forest>();
  if (forest == nullptr || problem.epilogue) return {};
  return Step{[forest = *forest](Binder& binder) { bind_forest(binder, forest); }};
}

const Registered<Kernel> kernels{{"cpu-forest", forest_kernel}};

}  // namespace
}  // namespace sprat::cpu
