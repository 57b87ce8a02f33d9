// Where in a graph the size behind each symbol can be read.
#include "graph/symbols.hpp"

#include <algorithm>

#include "ops/core/expression.hpp"

namespace sprat {

bool Symbols::Order::operator()(const Dim& a, const Dim& b) const { return precedes(a, b); }

void Symbols::introduce(Value value, Shape& shape) {
  const auto note = [&](int axis) {
    if (shape[axis].is_symbol()) sources_.try_emplace(shape[axis], Source{value, axis});
  };
  for (int axis = 0; axis < shape.rank(); ++axis) note(axis);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis].is_symbol() || covers(shape[axis])) continue;
    shape[axis] = stand_ins_.try_emplace(shape[axis], Dim::symbol()).first->second;
    note(axis);
  }
}

const Symbols::Source* Symbols::source(const Dim& symbol) const {
  const auto found = sources_.find(symbol);
  return found == sources_.end() ? nullptr : &found->second;
}

bool Symbols::covers(const Dim& dim) const {
  return dim.is_known() || std::ranges::all_of(dim.symbols(), [&](const Dim& symbol) { return source(symbol); });
}

}  // namespace sprat
