// Applies rules to a graph, and checks what every rewrite must keep.
#include "graph/rewriting/rewrite.hpp"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "graph/rewriting/queries.hpp"
#include "ops/core/log.hpp"
#include "ops/movement/shapes.hpp"

namespace sprat::passes {
namespace {

// One sweep does nearly everything, since it also visits what it emits. The limits keep the time linear.
constexpr int max_sweeps = 6;
constexpr size_t max_rewrites_per_node = 8;

// The nodes behind the values with ids from `first` on, in the order of their making.
std::vector<const Node*> nodes_since(Graph& graph, int first) {
  std::vector<const Node*> nodes;
  for (int id = first; id < graph.value_count(); ++id) {
    if (!graph.is_removed(graph.value(id)) && graph.producer(graph.value(id))) {
      nodes.push_back(graph.producer(graph.value(id)));
    }
  }
  return nodes;
}

// A removed node's origins go to the new nodes of its kind, or else to the one that gives the result.
void pass_on_origins(Graph& graph, std::span<const Node* const> removed, std::span<const Node* const> added,
                     const Node* last) {
  for (const Node* node : std::views::reverse(removed)) {
    if (!node->op() || node->as<Sizes>()) continue;
    bool inherited = false;
    for (const Node* heir : added) {
      if (heir->op()->name() != node->op()->name()) continue;
      graph.inherit_origins(*heir, *node);
      inherited = true;
    }
    if (!inherited && last) graph.inherit_origins(*last, *node);
  }
  for (const Node* node : added) {
    if (node->origins.empty() && !removed.empty()) graph.inherit_origins(*node, *removed.front());
  }
}

Value attempt(const std::function<Value()>& make) {
  try {
    return make();
  } catch (const Error&) {
    return decline;
  }
}

// Of the value, and of the sizes that are read off it.
size_t count_uses(Value value) {
  size_t count = 0;
  for (const Use& use : uses_of(value)) {
    count += 1 + (use.node && use.node->as<Sizes>() ? uses_of(use.node->outputs.front()).size() : 0);
  }
  return count;
}

using Enabled = std::vector<const Rule*>;

Value apply_first(const Enabled& rules, const Node& node, Journal& journal) {
  const Value root = node.outputs.front();
  const Rule* rule = nullptr;
  const Match::Rewrite rewrite = [&](const Match& match) {
    return try_replace(root, [&] { return rule->rewrite(match); });
  };
  for (const Rule* candidate : rules) {
    rule = candidate;
    std::string_view reason;
    if (const Value result = Match::find(rule->pattern, root, rewrite, reason)) {
      ++journal.rewrites[rule->name];
      if (is_logged(LogLevel::debug)) log(LogLevel::debug, text("rewrote {}, giving {}", rule->name, result.fact()));
      return result;
    }
    if (!reason.empty() && !node.origins.empty()) journal.refusals.push_back({rule->name, node.origins.back(), reason});
  }
  return decline;
}

bool sweep(Graph& graph, const Enabled& rules, Journal& journal) {
  std::vector<const Node*> pending = graph.nodes();
  const size_t budget = max_rewrites_per_node * pending.size();
  size_t rewrites = 0;
  std::ranges::reverse(pending);
  while (!pending.empty()) {
    const Node& node = *pending.back();
    pending.pop_back();
    if (!node.op() || node.outputs.empty() || !graph.is_typed(node.outputs.front())) continue;
    const int first = graph.value_count();
    const Value result = apply_first(rules, node, journal);
    if (!result || ++rewrites > budget) continue;
    if (result.id() < first && graph.producer(result)) pending.push_back(graph.producer(result));
    const std::vector<const Node*> added = nodes_since(graph, first);
    pending.insert(pending.end(), added.rbegin(), added.rend());
  }
  return rewrites > 0;
}

}  // namespace

Value try_replace(Value old, const std::function<Value()>& make) {
  Graph& graph = graph_of(old);
  const int first = graph.value_count();
  const size_t use_count = count_uses(old);
  graph.set_origins({});
  const Value result = attempt(make);
  // A new use would close a cycle. It comes of reading a size that only `old` can tell.
  const bool is_sound = result && result != old && graph.is_typed(result) && count_uses(old) == use_count &&
                        result.element() == old.element() && result.shape() == old.shape();
  const std::vector<const Node*> removed = is_sound ? graph.replace(old, result) : std::vector<const Node*>();
  graph.remove_unused(first);
  if (!is_sound) return decline;
  pass_on_origins(graph, removed, nodes_since(graph, first), graph.producer(result));
  return result;
}

void apply_rules(Graph& graph, const Rules& rules, const PassContext& context) {
  Enabled enabled;
  for (const Rule& rule : rules) {
    if (!context.disabled.contains(switch_name(rule.name))) enabled.push_back(&rule);
  }
  const size_t earlier = context.journal.refusals.size();
  for (int i = 0; i < max_sweeps; ++i) {
    context.journal.refusals.resize(earlier);  // Only those of the last sweep stand.
    if (!sweep(graph, enabled, context.journal)) return;
  }
}

}  // namespace sprat::passes

std::string sprat::switch_name(std::string_view rule) {
  std::string name(rule);
  for (char& letter : name) letter = letter == ' ' ? '-' : static_cast<char>(std::tolower(letter));
  return name;
}
