// Gathers, on data and indices as they lie.

#include "backends/cuda/device/gather.hpp"

#include <numeric>

#include "backends/cuda/kernel.hpp"
#include "backends/cuda/kernels/loops.hpp"
#include "backends/picking.hpp"

namespace sprat::cuda {
namespace {

void bind_gather(Binder& binder, const Picking& picking) {
  const View data = binder.input(0);
  const View indices = binder.input(1);
  const Extents sizes(data.extents.begin() + picking.first_axis,
                      data.extents.begin() + picking.first_axis + picking.entries);
  const std::string fault = picking.entries == 1 ? text("an index is out of range for an axis of size {}", sizes[0])
                                                 : text("an index is out of range for axes of sizes {}", sizes);
  require(data.count() > 0, "{}", fault);
  const Extents order = picking.order(data, binder.output_extents().rank());
  const View output = binder.output(order, Fit::lanes);

  Launch<GatherArguments> launch;
  auto& arguments = launch.arguments;
  launch.writes(arguments.target, output);
  launch.reads(arguments.data, data);
  launch.reads(arguments.indices, indices);
  launch.may_report(arguments.fault, fault);
  if (picking.form == Picking::Form::tuples) arguments.entry_step = static_cast<int>(indices.strides.back());

  Loops loops(picking.views(output, data, indices), order);
  int vector = loops.step(2) == 0 ? loops.widest_vector(1, loops.widest_vector(0, full_vector(output.element))) : 1;
  for (int entry = 0; entry < picking.entries; ++entry) {
    const int stride = sizes[entry] > 1 ? static_cast<int>(data.strides[picking.first_axis + entry]) : 0;
    arguments.axes[entry] = {static_cast<int>(sizes[entry]), stride};
    vector = std::gcd(vector, stride);
  }
  loops.take_vectors(vector);
  loops.describe(arguments.walk);
  const std::string function = text("gather<{}, {}, {}, {}, {}>", type_name(data.element), type_name(output.element),
                                    type_name(indices.element), vector, picking.entries);
  binder.add(launch.task("gather", 0, {"gather.cuh", "GatherArguments", function}, grid_for(loops.passes())));
}

Offer gather_kernel(const Problem& problem, Device& /*device*/) {
  const std::optional<Picking> picking = Picking::of_gather(problem);
  if (!picking || problem.epilogue) return {};
  if (std::max(problem.output.rank(), picking->entries) > most_loops) return Decline{"too many axes"};
  return Step{[picking = *picking](Binder& binder) { bind_gather(binder, picking); }};
}

const Registered<Kernel> kernels{{"gather", gather_kernel}};

}  // namespace
}  // namespace sprat::cuda
