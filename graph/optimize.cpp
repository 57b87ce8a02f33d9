// The passes, in the order in which they run.
#include "graph/optimize.hpp"

#include <algorithm>
#include <array>

#include "graph/passes/passes.hpp"
#include "ops/quantized/quantize.hpp"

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

void remove_dead_code(Graph& graph, const PassContext& /*context*/) { graph.remove_unused(); }

const Rules& integers() {
  static const Rules rules = with_simplifications(Folding::cheap, {byte_rules(), byte_product_rules()});
  return rules;
}

// Before any factor of an idiom is folded or moved away.
const Rules& idioms() {
  static const Rules rules =
      with_simplifications(Folding::cheap, {activation_rules(), normalization_rules(), attention_rules()});
  return rules;
}

const Rules& foldings() {
  static const Rules rules = with_simplifications(Folding::thorough, {weight_rules(), epilogue_rules(), row_rules()});
  return rules;
}

void form_byte_regions(Graph& graph, const PassContext& context) {
  const auto dequantizes = [](const Node* node) { return node->as<Dequantize>() != nullptr; };
  if (std::ranges::any_of(graph.nodes(), dequantizes)) apply_rules(graph, integers(), context);
}
template <Place place>
void expand_quantization(Graph& graph, const PassContext& context) {
  if (place == Place::gpu) apply_rules(graph, float_form_rules(), context);
  apply_rules(graph, dequantize_rules(place), context);
  apply_rules(graph, quantize_rules(place), context);
}
void recognise_idioms(Graph& graph, const PassContext& context) { apply_rules(graph, idioms(), context); }
void avoid_subnormals(Graph& graph, const PassContext& context) { apply_rules(graph, subnormal_rules(), context); }
void fold_and_move(Graph& graph, const PassContext& context) { apply_rules(graph, foldings(), context); }

constexpr std::array pipeline{
    Pass{"dead-code", remove_dead_code},
    Pass{"integers", form_byte_regions, Place::cpu},
    Pass{"exact-halves", restore_halves, Place::cpu},
    Pass{"narrow-weights", narrow_weights, Place::cpu},
    Pass{"quantization", expand_quantization<Place::cpu>, Place::cpu},
    Pass{"quantization", expand_quantization<Place::gpu>, Place::gpu},
    Pass{"idioms", recognise_idioms},
    Pass{"subnormals", avoid_subnormals},
    Pass{"folding", fold_and_move},
    Pass{"merging", merge_products, Place::gpu},
    Pass{"fusion", fuse},
};

}  // namespace

std::span<const Pass> all_passes() { return pipeline; }

Names pass_switches() {
  Names names;
  for (const Pass& pass : pipeline) names.emplace(pass.name);
  for (const Rules* rules : {&integers(), &idioms(), &foldings()}) {
    for (const Rule& rule : *rules) names.insert(switch_name(rule.name));
  }
  return names;
}

void optimize(Graph& graph, Place place, const Names& disabled, Journal* journal) {
  Journal unread;
  const PassContext context{disabled, journal ? *journal : unread};
  for (const Pass& pass : pipeline) {
    if (pass.only_for.value_or(place) == place && !disabled.contains(pass.name)) pass.run(graph, context);
  }
}

}  // namespace sprat
