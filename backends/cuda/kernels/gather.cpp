// Gather and GatherND, on data and indices as they lie.

#include "backends/cuda/device/gather.hpp"

#include <numeric>

#include "backends/cuda/kernel.hpp"
#include "backends/cuda/kernels/loops.hpp"
#include "ops/gather.hpp"

namespace sprat::cuda {
namespace {

// Which axes of the data an index picks, and how the indices lie in the output.
struct Picking {
  int first_axis = 0;
  int entries = 1;
  bool lists_entries = false;  // Along the last axis of the indices, whose first axes are the data's. So GatherND.
};

// The data and the indices along the output's axes.
std::array<Strided, 3> views_of(const Picking& picking, const View& data, const View& indices, const View& output) {
  Strided slices{output.extents, data.strides, data.offset};
  const auto picked = slices.strides.begin() + picking.first_axis;
  const auto after = slices.strides.erase(picked, picked + picking.entries);
  slices.strides.insert(after, output.rank() - slices.strides.rank(), 0);

  Strided places{output.extents, Extents(output.rank(), 0)};
  std::copy_n(indices.strides.begin(), indices.rank() - (picking.lists_entries ? 1 : 0),
              places.strides.begin() + (picking.lists_entries ? 0 : picking.first_axis));
  return {output, slices, places};
}

void bind_gather(Binder& binder, const Picking& picking) {
  const View data = binder.input(0);
  const View indices = binder.input(1);
  const Extents sizes(data.extents.begin() + picking.first_axis,
                      data.extents.begin() + picking.first_axis + picking.entries);
  const std::string fault = picking.entries == 1 ? text("an index is out of range for an axis of size {}", sizes[0])
                                                 : text("an index is out of range for axes of sizes {}", sizes);
  require(data.count() > 0, "{}", fault);
  const int rank = binder.output_extents().rank();
  const Extents order = rank == data.rank() && !picking.lists_entries ? order_of(data) : all_axes(rank);
  const View output = binder.output(order, Fit::lanes);

  Launch<GatherArguments> launch;
  auto& arguments = launch.arguments;
  launch.writes(arguments.target, output);
  launch.reads(arguments.data, data);
  launch.reads(arguments.indices, indices);
  launch.may_report(arguments.fault, fault);
  if (picking.lists_entries) arguments.entry_step = static_cast<int>(indices.strides.back());

  Loops loops(views_of(picking, data, indices, output), order);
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

std::optional<Picking> picking_of(const Problem& problem) {
  if (const auto* op = problem.as<Gather>()) return Picking{op->axis};
  const auto* op = problem.as<GatherND>();
  if (op == nullptr) return std::nullopt;
  return Picking{op->batch_axes, static_cast<int>(problem.inputs[1].dim(-1).value()), true};
}

}  // namespace

Offer gather_kernel(const Problem& problem, Device& /*device*/) {
  const std::optional<Picking> picking = picking_of(problem);
  if (!picking || problem.epilogue) return {};
  if (std::max(problem.output.rank(), picking->entries) > most_loops) return Decline{"too many axes"};
  return Step{[picking = *picking](Binder& binder) { bind_gather(binder, picking); }};
}

}  // namespace sprat::cuda
