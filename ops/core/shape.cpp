// Shapes: one dim an axis.
#include <absl/strings/str_join.h>

#include <algorithm>

#include "ops/core/dim.hpp"

namespace sprat {

Dim Shape::count() const {
  // Looked for first, since the other sizes of an empty tensor may overflow.
  if (std::find(begin(), end(), Dim(0)) != end()) return 0;
  Dim product = 1;
  for (const Dim& dim : *this) product = product * dim;
  return product;
}

bool Shape::is_known() const { return std::ranges::all_of(*this, &Dim::is_known); }

Extents Shape::extents() const {
  Extents extents;
  for (const Dim& dim : *this) extents.push_back(dim.value());
  return extents;
}

Shape broadcast(const Shape& a, const Shape& b) {
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  Shape result = a.rank() < b.rank() ? b : a;
  Dim* aligned = result.end() - shorter.rank();
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    require(may_broadcast(aligned[axis], shorter[axis]), "the shapes {} and {} do not broadcast", a, b);
    aligned[axis] = broadcast(aligned[axis], shorter[axis]);
  }
  return result;
}

std::string to_string(const Shape& shape) {
  return text("[{}]", absl::StrJoin(shape, ", ", [](std::string* list, const Dim& dim) { *list += to_string(dim); }));
}

}  // namespace sprat
