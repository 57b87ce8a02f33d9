#include "backends/picking.hpp"

#include "ops/indexing/gather.hpp"

namespace sprat {

std::optional<Picking> Picking::of_gather(const Problem& problem) {
  if (const auto* op = problem.as<Gather>()) return Picking{Form::slices, op->axis};
  if (const auto* op = problem.as<GatherElements>()) return Picking{Form::elements, op->axis};
  const auto* op = problem.as<GatherND>();
  if (op == nullptr || !problem.inputs[1].dim(-1).is_known()) return std::nullopt;
  return Picking{Form::tuples, op->batch_axes, static_cast<int>(problem.inputs[1].dim(-1).value())};
}

Extents Picking::order(const Strided& data, int picked_rank) const {
  return picked_rank == data.rank() && form != Form::tuples ? order_of(data) : all_axes(picked_rank);
}

std::array<Strided, 3> Picking::views(const Strided& picked, const Strided& data, const Strided& indices) const {
  Strided slices{picked.extents, data.strides, data.offset};
  const auto first = slices.strides.begin() + first_axis;
  const auto after = slices.strides.erase(first, first + entries);
  slices.strides.insert(after, picked.rank() - slices.strides.rank(), 0);

  Strided places{picked.extents, Extents(picked.rank(), 0)};
  std::copy_n(indices.strides.begin(), indices.rank() - (form == Form::tuples ? 1 : 0),
              places.strides.begin() + (form == Form::slices ? first_axis : 0));
  return {picked, slices, places};
}

}  // namespace sprat
