// What several passes ask about values, and the small pieces of graph that several emit.
#pragma once

#include <optional>

#include "graph/graph.hpp"

namespace sprat::passes {

inline Graph& graph_of(Value value) { return static_cast<Graph&>(value.emitter()); }
inline std::span<const Use> uses_of(Value value) { return graph_of(value).uses(value); }

// Null unless an operator computes the value.
inline const Node* producer_of(Value value) {
  const Node* node = graph_of(value).producer(value);
  return node && node->op() ? node : nullptr;
}

// Whether one node reads the value, and nothing else does.
bool has_one_reader(Value value);

inline bool is_constant(Value value) { return static_cast<bool>(value.fact().constant); }
bool is_float_constant(Value value);
// Whether it is a constant of about a bias's size at most, so that arithmetic on it and copies of it cost nothing.
bool is_small_constant(Value value);
// The number that every element is known to be.
std::optional<double> filling(Value value);
// One for each position along `axis` of `whole`, if `numbers` is a constant that varies along no other.
std::optional<std::vector<double>> by_channel(Value numbers, Value whole, int axis);

// A float32 Conv, ConvTranspose, MatMul or Normalize, whose kernel can also do the arithmetic that follows it.
bool takes_epilogue(const Node& node);
// Arithmetic that a Program can hold.
bool is_float_arithmetic(const Node& node);
// A Transpose, Reshape, Squeeze or Unsqueeze.
bool is_view(const Node& node);
// The node whose epilogue could take in a reader of `value`, if views were no obstacle. Null if there is none.
const Node* epilogue_head(Value value);

// The one axis that a Slice cuts, if that is a constant.
std::optional<int> sliced_axis(const Node& slice);

// The node's operator on its inputs, but with `first` as the first.
Value emit_on(const Node& node, Value first);
Value integers_like(Value like, const Extents& list);
// 0, 1, ..., rank - 1, with the last two exchanged.
Extents last_two_swapped(int rank);
// `x` with axes of size 1 in front.
Value with_rank(Value x, int rank);
// `x` itself if it has that shape.
Value expanded(Value x, const Shape& shape);

}  // namespace sprat::passes
