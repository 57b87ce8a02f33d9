// What a graph knows of its values before a run.
#pragma once

#include "graph/graph.hpp"

namespace sprat {

inline bool is_constant(const Graph& graph, Value value) { return graph.is_typed(value) && value.fact().constant; }

inline MaybeFacts maybe_facts_of(const Graph& graph, const Values& values) {
  MaybeFacts facts;
  facts.reserve(values.size());
  for (const Value value : values) facts.push_back(graph.is_typed(value) ? std::optional(value.fact()) : std::nullopt);
  return facts;
}

}  // namespace sprat
