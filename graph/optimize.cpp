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
template <Phase phase>
const Rules& rules_of() {
  static const Rules rules = [] {
    Rules all = redundancy_rules(phase == Phase::folding ? Folding::thorough : Folding::cheap);
    for (const Phase each : {Phase::simplifications, phase}) {
      for (const Topic& topic : Registered<Topic>::all()) {
        if (topic.phase == each) std::ranges::move(topic.rules(), std::back_inserter(all));
      }
    }
    return all;
  }();
  return rules;
}

template <Phase phase>
void apply_phase(Graph& graph, const PassContext& context) {
  apply_rules(graph, rules_of<phase>(), context);
}

void remove_dead_code(Graph& graph, const PassContext& /*context*/) { graph.remove_unused(); }

void form_byte_regions(Graph& graph, const PassContext& context) {
  const auto dequantizes = [](const Node* node) { return node->as<Dequantize>() != nullptr; };
  if (std::ranges::any_of(graph.nodes(), dequantizes)) apply_phase<Phase::integers>(graph, context);
}

template <Place place>
void expand_quantization(Graph& graph, const PassContext& context) {
  if (place == Place::gpu) apply_rules(graph, float_form_rules(), context);
  apply_rules(graph, dequantize_rules(place), context);
  apply_rules(graph, quantize_rules(place), context);
}

void avoid_subnormals(Graph& graph, const PassContext& context) { apply_rules(graph, subnormal_rules(), context); }

void fold_constants(Graph& graph, const PassContext& context) {
  if (!context.multiply) return apply_phase<Phase::folding>(graph, context);
  Rules rules = rules_of<Phase::folding>();
  rules.push_back(constant_products(context.multiply));
  apply_rules(graph, rules, context);
}

constexpr std::array pipeline{
    Pass{"dead-code", remove_dead_code},
    Pass{"integers", form_byte_regions, Place::cpu},
    Pass{"exact-halves", restore_halves, Place::cpu},
    Pass{"narrow-weights", narrow_weights, Place::cpu},
    Pass{"quantization", expand_quantization<Place::cpu>, Place::cpu},
    Pass{"quantization", expand_quantization<Place::gpu>, Place::gpu},
    Pass{"idioms", apply_phase<Phase::idioms>},
    Pass{"subnormals", avoid_subnormals},
    Pass{"folding", fold_constants},
    Pass{"merging", merge_products, Place::gpu},
    Pass{"fusion", fuse},
};

}  // namespace

std::span<const Pass> all_passes() { return pipeline; }

Names pass_switches() {
  Names names;
  for (const Pass& pass : pipeline) names.emplace(pass.name);
  for (const Rules* rules : {&rules_of<Phase::integers>(), &rules_of<Phase::idioms>(), &rules_of<Phase::folding>()}) {
    for (const Rule& rule : *rules) names.insert(switch_name(rule.name));
  }
  return names;
}

void optimize(Graph& graph, Place place, const Names& disabled, Journal* journal, Multiplier multiply) {
  Journal unread;
  const PassContext context{disabled, journal ? *journal : unread, std::move(multiply)};
  for (const Pass& pass : pipeline) {
    if (pass.only_for.value_or(place) == place && !disabled.contains(pass.name)) pass.run(graph, context);
  }
}

}  // namespace sprat
