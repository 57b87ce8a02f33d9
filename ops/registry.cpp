// Finds a call's lowering, and does around it what all lowerings need: counts, attribute names and float16.
#include "ops/registry.hpp"

#include <algorithm>

#include "ops/lowering.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/versions.hpp"

namespace sprat {
namespace {

const Lowering* find_lowering(std::string_view domain, std::string_view name) {
  const std::string full_name = domain.empty() ? std::string(name) : text("{}.{}", domain, name);
  const auto lowerings = Registered<Lowering>::all();
  const auto found = std::ranges::lower_bound(lowerings, std::string_view(full_name), {}, &Lowering::name);
  return found != lowerings.end() && found->name == full_name ? &*found : nullptr;
}

void check_inputs(const Lowering& lowering, const Values& inputs) {
  require(inputs.size() >= lowering.least_inputs, "{} takes at least {} inputs, not {}", lowering.name,
          lowering.least_inputs, inputs.size());
  require(inputs.size() <= lowering.most_inputs, "{} takes at most {} inputs, not {}", lowering.name,
          lowering.most_inputs, inputs.size());
  const size_t required = lowering.most_inputs == Lowering::variadic ? inputs.size() : lowering.least_inputs;
  for (size_t i = 0; i < required; ++i) require(bool(inputs[i]), "input {} of {} is missing", i, lowering.name);
}

Values widened(Values inputs, Work work) {
  const Element narrow = inputs[0].element();
  for (Value& input : inputs) {
    if (!input) continue;
    require(input.element() != Element::f32 || work == Work::mixed_arithmetic,
            "the inputs are {} and float32, but must have one type", narrow);
    if (input.element() == narrow) input = cast(input, Element::f32);
  }
  return inputs;
}

}  // namespace

bool is_registered(std::string_view domain, std::string_view name) { return find_lowering(domain, name) != nullptr; }

std::vector<std::string_view> registered_names() {
  std::vector<std::string_view> names;
  for (const Lowering& lowering : Registered<Lowering>::all()) names.push_back(lowering.name);
  return names;
}

Values lower(const Call& call, const Values& inputs, Emitter& emitter) {
  const Lowering* lowering = find_lowering(call.domain, call.name);
  if (!lowering) {
    fail(ErrorCode::unsupported, "the operator {}{}{} is not supported", call.domain, call.domain.empty() ? "" : ".",
         call.name);
  }
  check_version(call.domain, call.name, call.version);
  check_inputs(*lowering, inputs);
  require(call.output_count >= 1, "{} needs at least one output", call.name);

  const bool widen =
      lowering->work != Work::movement && !inputs.empty() && inputs[0] && is_narrow_float(inputs[0].element());
  Arguments arguments(call, inputs, widen ? widened(inputs, lowering->work) : inputs, emitter);
  Values outputs = std::visit([&](auto formula) { return Values{formula(arguments)}; }, lowering->formula);
  arguments.require_all_read();
  require(call.output_count <= std::ssize(outputs), "{} gives {} outputs, not {}", call.name, outputs.size(),
          call.output_count);
  outputs.resize(call.output_count);
  if (!widen || lowering->work == Work::comparison) return outputs;
  for (size_t i = 0; i < (lowering->work == Work::arithmetic ? outputs.size() : 1); ++i) {
    // The first is not asked for its type, since it may have none yet.
    if (i == 0 || outputs[i].element() == Element::f32)
      outputs[i] = emit(Cast{.to = inputs[0].element(), .implied = true}, {outputs[i]});
  }
  return outputs;
}

}  // namespace sprat
