// The order in which a graph's nodes run.
#include <algorithm>
#include <limits>

#include "graph/graph.hpp"
#include "ops/movement/shapes.hpp"

namespace sprat {

// Depth first, and of a node's inputs the one behind the longest chain first: the others are then computed just
// before they are read, and few tensors are alive at once.
std::vector<const Node*> Graph::nodes() const {
  std::vector<int> urgency(slots_.size());
  const std::vector<const Node*> sorted = depth_first(urgency);
  for (const Node* node : sorted) {
    int depth = 0;
    for (const Value input : node->inputs) depth = std::max(depth, input ? urgency[input.id()] : 0);
    for (const Value output : node->outputs) urgency[output.id()] = depth + 1;
  }
  // Sizes take no room, and should not come between a tensor and its reader.
  for (const Node* node : sorted) {
    if (node->as<Sizes>()) urgency[node->outputs.front().id()] = std::numeric_limits<int>::max();
  }
  return depth_first(urgency);
}

// Visits a node's inputs from the most urgent to the least, and from the first among equals.
std::vector<const Node*> Graph::depth_first(const std::vector<int>& urgency) const {
  struct Visit {
    const Entry* node;
    int64_t rank;  // Among its siblings; the highest is visited first.
    bool inputs_done = false;
  };
  std::vector<const Node*> order;
  std::vector<bool> seen(entries_.size());
  std::vector<Visit> stack;
  const auto push = [&](Value value) {
    const Entry* node = value ? slot(value).producer : nullptr;
    if (node && !seen[node->id]) stack.push_back({node, (int64_t{urgency[value.id()]} << 32) + std::ssize(stack)});
  };
  std::for_each(outputs_.rbegin(), outputs_.rend(), [&](const Port& port) { push(port.value); });
  while (!stack.empty()) {
    const Visit visit = stack.back();
    stack.pop_back();
    if (visit.inputs_done) order.push_back(visit.node);
    if (seen[visit.node->id]) continue;
    seen[visit.node->id] = true;
    stack.push_back({.node = visit.node, .inputs_done = true});
    const auto first = std::ssize(stack);
    std::for_each(visit.node->inputs.rbegin(), visit.node->inputs.rend(), push);
    std::ranges::sort(stack.begin() + first, stack.end(), {}, &Visit::rank);
  }
  return order;
}

}  // namespace sprat
