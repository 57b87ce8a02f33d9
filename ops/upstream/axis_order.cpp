// Converts tensors and shapes between axis orders.
#include "ops/upstream/axis_order.hpp"

#include <algorithm>

#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

Value permute(Value x, const Extents& axes) { return std::ranges::is_sorted(axes) ? x : transpose(x, axes); }

Shape permute(const Shape& shape, const Extents& axes) {
  Shape result;
  for (const int64_t axis : axes) result.push_back(shape[axis]);
  return result;
}

}  // namespace

AxisOrder AxisOrder::channels_first(int rank) { return {all_axes(rank)}; }

AxisOrder AxisOrder::channels_last(int rank) { return {joined({0, rank - 1}, between(all_axes(rank), 1, rank - 1))}; }

AxisOrder AxisOrder::kernel_first(int rank) { return {joined({rank - 1, rank - 2}, all_axes(rank - 2))}; }

AxisOrder AxisOrder::inverse() const {
  AxisOrder result = *this;
  for (int axis = 0; axis < rank(); ++axis) result.axes[axes[axis]] = axis;
  return result;
}

Value AxisOrder::to_canonical(Value x, std::string_view what) const {
  require_rank(x.fact(), rank(), what);
  return permute(x, axes);
}

Value AxisOrder::from_canonical(Value x) const { return permute(x, inverse().axes); }

Shape AxisOrder::to_canonical(const Shape& shape, std::string_view what) const {
  require_rank({.shape = shape}, rank(), what);
  return permute(shape, axes);
}

Shape AxisOrder::from_canonical(const Shape& shape) const { return permute(shape, inverse().axes); }

Value Border::added_to(Value image, const AxisOrder& order, double filler) const {
  const Shape amounts = joined(before, after);
  if (amounts == Shape(amounts.size(), 0)) return image;
  return emit(Pad{}, {image, scalar_like(image, filler), image.emitter().sizes(amounts),
                      constant_list(image.emitter(), between(order.axes, 2, order.rank()))});
}

Value Border::removed_from(Value image, const AxisOrder& order) const {
  for (int i = 0; i < before.rank(); ++i) {
    const int axis = order.spatial_axis(i);
    if (before[i] != 0 || after[i] != 0) image = slice(image, axis, before[i], image.shape()[axis] - after[i]);
  }
  return image;
}

Value reversed(Value x, const Extents& axes) {
  const auto each = [&](int64_t value) { return constant_list(x.emitter(), Extents(axes.rank(), value)); };
  return emit(Slice{},
              {x, each(-1), each(std::numeric_limits<int64_t>::min()), constant_list(x.emitter(), axes), each(-1)});
}

Value flip(Value filter) { return reversed(filter, between(all_axes(filter.rank()), 2, filter.rank())); }

}  // namespace sprat
