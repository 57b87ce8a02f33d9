#include "backends/layout.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <vector>

namespace sprat {

bool fits(const Strided& layout, const Extents& order, Fit fit) {
  if (fit == Fit::any || layout.count() <= 1) return true;
  if (fit == Fit::dense) return layout.is_dense(order);
  const int64_t columns = layout.extents[order.back()];
  if (columns > 1 && layout.strides[order.back()] != 1) return false;
  return fit == Fit::lanes || layout.permuted(order).reshaped({layout.count() / columns, columns});
}

Extents channels_last(int rank) { return with_innermost(all_axes(rank), 1); }

Extents order_of(const Strided& layout) {
  const auto tells = [&](int64_t axis) { return layout.extents[axis] > 1 && layout.strides[axis] != 0; };
  Extents order = all_axes(layout.rank());
  Extents sorted;
  std::ranges::copy_if(order, std::back_inserter(sorted), tells);
  std::ranges::sort(sorted, {}, [&](int64_t axis) { return std::pair(-std::abs(layout.strides[axis]), axis); });
  const int64_t* next = sorted.data();
  for (int64_t& axis : order) {
    if (tells(axis)) axis = *next++;
  }
  return order;
}

Extents with_innermost(Extents order, int64_t axis) {
  order.erase(std::ranges::find(order, axis));
  order.push_back(axis);
  return order;
}

Extents order_for_reshape(const Strided& layout, const Extents& target) {
  // Axes that the reshape merges must lie together in logical order; such groups may lie in any order.
  struct Group {
    Extents axes;
    int64_t least_stride = std::numeric_limits<int64_t>::max();
  };
  std::vector<Group> groups(1);
  int64_t covered = 1;
  int64_t target_covered = 1;
  const int64_t* next_target = target.data();
  for (int axis = 0; axis < layout.rank(); ++axis) {
    Group& group = groups.back();
    group.axes.push_back(axis);
    if (layout.extents[axis] > 1 && layout.strides[axis] != 0) {
      group.least_stride = std::min(group.least_stride, std::abs(layout.strides[axis]));
    }
    covered *= layout.extents[axis];
    while (target_covered < covered) target_covered *= *next_target++;
    if (target_covered == covered) groups.emplace_back();
  }
  std::ranges::stable_sort(groups, std::greater{}, &Group::least_stride);
  Extents order;
  for (const Group& group : groups) order.insert(order.end(), group.axes.begin(), group.axes.end());
  return order;
}

}  // namespace sprat
