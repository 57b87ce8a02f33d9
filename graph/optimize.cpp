// The passes, in the order in which they run.
#include "graph/optimize.hpp"

#include <array>

#include "graph/passes/passes.hpp"

namespace sprat {
namespace {

using namespace passes;  // NOLINT(google-build-using-namespace)

// Simplifications run beside all other rules, each of which leaves work for the other.
Rules with_simplifications(Folding effort, std::initializer_list<Rules> topics) {
  Rules rules;
  for (const auto& group : {{redundancy_rules(effort), movement_rules(), arithmetic_rules()}, topics}) {
    for (const Rules& topic : group) rules.insert(rules.end(), topic.begin(), topic.end());
  }
  return rules;
}

void remove_dead_code(Graph& graph) { graph.remove_unused(); }

// Before any factor of an idiom is folded or moved away.
void recognise_idioms(Graph& graph) {
  static const Rules rules =
      with_simplifications(Folding::cheap, {activation_rules(), normalization_rules(), attention_rules()});
  apply_rules(graph, rules);
}

void fold_and_move(Graph& graph) {
  static const Rules rules = with_simplifications(Folding::thorough, {weight_rules(), epilogue_rules(), row_rules()});
  apply_rules(graph, rules);
}

constexpr std::array pipeline{
    Pass{"dead-code", remove_dead_code},
    Pass{"idioms", recognise_idioms},
    Pass{"folding", fold_and_move},
    Pass{"merging", merge_products, true},
    Pass{"fusion", fuse},
};

}  // namespace

std::span<const Pass> all_passes() { return pipeline; }

void optimize(Graph& graph, Place place, const Names& disabled) {
  for (const Pass& pass : pipeline) {
    if ((place == Place::gpu || !pass.only_for_gpu) && !disabled.contains(pass.name)) pass.run(graph);
  }
}

}  // namespace sprat
