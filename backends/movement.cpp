// Reshapes and moves, as views where strides can express them.

#include <algorithm>

#include "backends/backend.hpp"

namespace sprat {
namespace {

void bind_reshape(Binder& binder) {
  const Extents& target = binder.output_extents();
  View source = binder.input(0);
  if (!source.reshaped(target)) {
    source = binder.copied(source, binder.is_exported() ? all_axes(source.rank()) : order_for_reshape(source, target));
  }
  binder.alias(source.as(source.reshaped(target).value()));
}

// Following the largest input keeps the copies contiguous.
Extents output_order(std::span<const Strided> inputs, int rank) {
  const Strided& largest = *std::ranges::max_element(
      inputs, {}, [&](const Strided& input) { return input.rank() == rank ? input.count() : -1; });
  return largest.rank() == rank ? order_of(largest) : all_axes(rank);
}

void bind_moves(Binder& binder, const Op& op) {
  std::vector<Strided> inputs;
  inputs.reserve(binder.facts().size());
  for (int i = 0; i < std::ssize(binder.facts()); ++i) inputs.push_back(binder.input(i));

  const Strided whole = Strided::dense(binder.output_extents());
  if (const Moves moves = op.moves(binder.facts(), inputs, whole); moves.size() == 1 && moves[0].to == whole) {
    binder.alias(binder.input(moves[0].input).as(moves[0].from));
    return;
  }
  const View output = binder.output(output_order(inputs, whole.rank()), Fit::any);
  for (const Move& move : op.moves(binder.facts(), inputs, output)) {
    const View from = binder.input(move.input).as(move.from);
    const View to = output.as(move.to);
    if (from != to) binder.copy(from, to);  // Else its producer wrote it in place.
  }
}

}  // namespace

Step movement_step(const Op& op) {
  if (op.reshapes()) return {bind_reshape};
  return {[op](Binder& binder) { bind_moves(binder, op); }};
}

}  // namespace sprat
