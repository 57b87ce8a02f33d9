// Where in a graph the size behind each symbol can be read.
#include "graph/symbols.hpp"

#include <algorithm>

namespace sprat {

void Symbols::introduce(Value value, Shape& shape) {
  const auto note = [&](int axis) {
    if (shape[axis].is_symbol() && !source(shape[axis])) sources_.push_back({shape[axis], value, axis});
  };
  for (int axis = 0; axis < shape.rank(); ++axis) note(axis);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis].is_symbol() || covers(shape[axis])) continue;
    shape[axis] = stand_in(shape[axis]);
    note(axis);
  }
}

const Symbols::Source* Symbols::source(const Dim& symbol) const {
  const auto found = std::ranges::find(sources_, symbol, &Source::symbol);
  return found == sources_.end() ? nullptr : &*found;
}

bool Symbols::covers(const Dim& dim) const {
  return dim.is_known() || std::ranges::all_of(dim.symbols(), [&](const Dim& symbol) { return source(symbol); });
}

// Equal expressions get one symbol, so that they stay provably equal.
const Dim& Symbols::stand_in(const Dim& expression) {
  const auto found = std::ranges::find(stand_ins_, expression, &std::pair<Dim, Dim>::first);
  return found != stand_ins_.end() ? found->second : stand_ins_.emplace_back(expression, Dim::symbol()).second;
}

}  // namespace sprat
