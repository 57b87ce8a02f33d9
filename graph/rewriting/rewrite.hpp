// Rules, and applying them to a graph.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "graph/journal.hpp"
#include "graph/rewriting/pattern.hpp"

namespace sprat::passes {

// `rewrite` emits what the matched value equals, or returns `decline`, or `Match::refuse` where a user would wonder
// why. It need not check shapes: see `try_replace`.
struct Rule {
  std::string_view name;
  Pattern pattern;
  Match::Rewrite rewrite;
};
using Rules = std::vector<Rule>;

constexpr Value decline;

// Replaces `old` by what `make` emits, and returns that. Nothing changes if `make` declines or a shape rule throws, or
// unless the two provably have one element type and shape.
Value try_replace(Value old, const std::function<Value()>& make);

// Applies the rules, the first that fits to each node, until none does.
void apply_rules(Graph& graph, const Rules& rules, const PassContext& context);

}  // namespace sprat::passes
