// Notes which call emits what, and lowers such a call again.
#include "graph/provenance.hpp"

#include <algorithm>

#include "graph/rewriting/queries.hpp"

namespace sprat {
namespace {

// Enough for the lists and numbers that steer a lowering. No weight is kept alive, or folded again.
constexpr size_t max_kept_bytes = 512;

std::optional<Fact> type_of(Value value) {
  if (!value || !passes::graph_of(value).is_typed(value)) return {};
  return Fact{value.element(), value.shape()};
}

MaybeFacts kept_facts(const Values& inputs) {
  MaybeFacts facts;
  for (const Value input : inputs) {
    std::optional<Fact>& fact = facts.emplace_back(type_of(input));
    if (fact && (!input.fact().constant || input.fact().constant.byte_size() <= max_kept_bytes)) fact = input.fact();
    if (input && !fact) fact.emplace();  // Only a custom operator meets one, and asks only whether it is given.
  }
  return facts;
}

// So that expressions in them are known for what they are.
void introduce_symbols(Graph& trial, std::span<const Dim> sizes) {
  for (const Dim& size : sizes) {
    for (const Dim& symbol : size.symbols()) trial.add_input({}, Fact{Element::f32, Shape{symbol}});
  }
}

// A value of which as much is known as `fact` says.
Value stand_in(Graph& trial, const std::optional<Fact>& fact) {
  if (!fact) return {};
  if (fact->constant) return trial.constant(fact->constant);
  require(fact->rank() <= max_rank, "an input has {} axes, but at most {} are allowed", fact->rank(), max_rank);
  introduce_symbols(trial, fact->shape);
  if (!fact->symbolic) return trial.add_input({}, fact);
  const int64_t count = std::ssize(*fact->symbolic);
  require((is_integer(fact->element) || fact->element == Element::boolean) && count <= max_symbolic_count &&
              fact->shape.count() == count,
          "{} cannot hold {} sizes", *fact, count);
  introduce_symbols(trial, *fact->symbolic);
  return trial.measure(*fact, *fact->symbolic);
}

const Node& find_emitted(Graph& trial, const Emission& wanted) {
  for (int id = 0; id < trial.value_count(); ++id) {
    const Node* node = trial.producer(trial.value(id));
    if (!node || !node->provenance) continue;
    const Emission& emission = node->provenance->emission;
    if (emission.name == wanted.name && emission.ordinal == wanted.ordinal) return *node;
  }
  fail(ErrorCode::invalid, "{} emits no {} with the number {}", wanted.call.name, wanted.name, wanted.ordinal);
}

}  // namespace

Tracer tracer_of(const Call& call, const Values& inputs) {
  return [&call, &inputs, counts = std::map<std::string, int>()](std::string_view name) mutable {
    const int ordinal = counts[std::string(name)]++;
    return std::make_shared<const Provenance>(Emission{call, kept_facts(inputs), false, std::string(name), ordinal});
  };
}

Node custom_node(const MakeProcedure& make, const Call& call, const Values& inputs) {
  const MaybeFacts anything(inputs.size() - std::ranges::count(inputs, Value()));
  return {.action = make(call, inputs),
          .provenance = std::make_shared<const Provenance>(Emission{call, kept_facts(inputs), true}, anything)};
}

Node emit_again(const Emission& emission, const MakeProcedure& custom) {
  Graph trial;
  Values inputs;
  for (const std::optional<Fact>& fact : emission.inputs) inputs.push_back(stand_in(trial, fact));
  if (emission.is_custom) return custom_node(custom, emission.call, inputs);
  trial.call(emission.call, inputs);
  const Node& emitted = find_emitted(trial, emission);
  MaybeFacts operands(emitted.inputs.size());
  std::ranges::transform(emitted.inputs, operands.begin(), type_of);
  return {.action = emitted.action, .provenance = std::make_shared<const Provenance>(emission, std::move(operands))};
}

void check_operands(const Provenance& provenance, const Values& inputs) {
  if (!provenance.operands) return;
  const MaybeFacts& operands = *provenance.operands;
  require(inputs.size() == operands.size(), "it takes {} inputs, not {}", operands.size(), inputs.size());
  const auto admits = [](const Dim& wanted, const Dim& size) { return !wanted.is_known() || wanted == size; };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Fact> given = type_of(inputs[i]);
    if (!given || !operands[i]) continue;
    require(given->element == operands[i]->element && std::ranges::equal(operands[i]->shape, given->shape, admits),
            "input {} must be {}, not {}", i, *operands[i], *given);
  }
}

}  // namespace sprat
