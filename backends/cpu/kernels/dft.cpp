// Fourier transforms of floats. Threads share the signals.

#include "ops/signal/dft.hpp"

#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {
namespace {

void bind_dft(Binder& binder, const Dft& op) {
  using Plan = DftPlan<float>;
  const Extents order = all_axes(binder.output_extents().rank());
  const View input = binder.input(0, order, Fit::dense);
  const View output = binder.output(order, Fit::dense);
  const auto plan = std::make_shared<const Plan>(op, binder.facts(), output.extents);
  const double cycles = 20 * static_cast<double>(plan->groups() * plan->room());
  binder.add({.kernel = "dft",
              .scratch_bytes = Scratch::bytes_for<Plan::Point>(plan->room()),
              .run = [=](const Workspace& workspace) {
                parallel(workspace.executor, cycles, plan->groups(), [&](Interval share, int thread) {
                  auto* room = Scratch(workspace.scratch(thread)).rest<Plan::Point>();
                  for (int64_t i = share.begin; i < share.end; ++i) plan->run(i, input.data(), output.data(), room);
                });
              }});
}

Offer dft_kernel(const Problem& problem, Device& /*device*/) {
  const auto* dft = problem.as_f32<Dft>();
  if (dft == nullptr || problem.epilogue) return {};
  return Step{[op = *dft](Binder& binder) { bind_dft(binder, op); }};
}

const Registered<Kernel> kernels{{"cpu-dft", dft_kernel}};

}  // namespace
}  // namespace sprat::cpu
