// The RoI operators, in the layout that their input has.

#include "backends/cuda/device/regions.hpp"

#include <numeric>

#include "backends/cuda/kernel.hpp"
#include "backends/cuda/kernels/loops.hpp"
#include "ops/sampling/regions.hpp"
#include "ops/shape_rules.hpp"

namespace sprat::cuda {
namespace {

// By RegionPool::Kind.
constexpr std::array region_types{"AlignedRegion",   "AlignedRegion",  "RoundedRegion",  "RoundedRegion",
                                  "SensitiveRegion", "DeformedRegion", "DeformedRegion", "Quadrilateral"};

void bind_regions(Binder& binder, const RegionPool& op) {
  const geometry::Rules rules = op.rules(binder.facts());
  const View input = binder.input(0);
  const View regions = binder.input(1);  // A copy might round them.
  const View shifts = rules.parts > 0 ? input_that_fits(binder, 3, all_axes(4), Fit::dense) : regions;
  const Strided source = op.by_bin(input);
  const Extents order = source.strides[1] == 1 ? channels_last(4) : all_axes(4);
  const View output = binder.output(order, Fit::lanes);

  Launch<RegionArguments> launch;
  auto& arguments = launch.arguments;
  launch.writes(arguments.target, output);
  if (input.count() > 0) launch.reads(arguments.source, input);
  launch.reads(arguments.regions, regions);
  launch.reads(arguments.images, binder.input(2, {0}, Fit::dense));
  launch.reads(arguments.shifts, shifts);
  launch.may_report(arguments.fault, text("a region {}lies in none of the batch's {} images",
                                          op.finite_only ? "is not finite, or " : "", input.extents[0]));
  arguments.rules = rules;
  arguments.finite_only = op.finite_only;
  arguments.region_pitch = static_cast<int>(regions.strides[0]);
  arguments.coordinate_step = static_cast<int>(regions.strides[1]);
  arguments.batch = static_cast<int>(input.extents[0]);
  int vector = full_vector(input.element);
  const auto pitch = [&](int axis) {
    const int stride = input.extents[axis] > 1 ? static_cast<int>(input.strides[axis]) : 0;
    vector = std::gcd(vector, stride);
    return stride;
  };
  arguments.image_pitch = pitch(0);
  arguments.row_pitch = pitch(2);
  arguments.column_pitch = pitch(3);

  const Strided planes{output.extents, joined({0}, between(source.strides, 1, 4)), source.offset};
  const std::array<Strided, 5> views{output, planes, position_on(0, output.extents), position_on(2, output.extents),
                                     position_on(3, output.extents)};
  Loops loops(views, order);
  // Only channels share their taps.
  const bool along_channels = loops.step(2) == 0 && loops.step(3) == 0 && loops.step(4) == 0;
  vector = along_channels ? loops.widest_vector(1, loops.widest_vector(0, vector)) : 1;
  loops.take_vectors(vector);
  loops.describe(arguments.walk);

  const char* fold = rules.maximum ? "max" : "sum";
  const std::string function = text("pool_regions<geometry::{}<float>, {}, {}, {}, {}, {}, BinFold::{}>",
                                    region_types[static_cast<int>(op.kind)], type_name(input.element),
                                    type_name(regions.element), type_name(shifts.element), type_name(output.element),
                                    vector, op.kind == RegionPool::Kind::deformable_count ? "count" : fold);
  const KernelCall call{
      .header = "regions.cuh", .arguments = "RegionArguments", .function = function, .loads_first = true};
  binder.add(launch.task("regions", 0, call, grid_for(loops.passes())));
}

Offer regions_kernel(const Problem& problem, Device& /*device*/) {
  const auto* op = problem.as_f32<RegionPool>();
  if (op == nullptr || problem.epilogue) return {};
  return Step{[op = *op](Binder& binder) { bind_regions(binder, op); }};
}

const Registered<Kernel> kernels{{"regions", regions_kernel}};

}  // namespace
}  // namespace sprat::cuda
