// What the passes consist of. Most files here hold the rules of one topic, which they register at their end.
#pragma once

#include "graph/folding/fold.hpp"
#include "graph/rewriting/queries.hpp"
#include "graph/rewriting/rewrite.hpp"
#include "ops/core/registered.hpp"

namespace sprat::passes {

// The passes that apply all the rules of their topics together, until none fits.
enum class Phase : uint8_t {
  simplifications,  // Beside each of the others.
  integers,         // Between a Dequantize and a Quantize, for the CPU.
  idioms,           // What exporters spell out, before any factor of it is folded or moved away.
  folding,          // Work that moves into constants, or to where it costs less.
};

struct Topic {
  std::string_view name;
  Phase phase;
  Rules (*rules)();  // In the order in which they are tried.
  Preference preference = Preference::usual;

  auto order() const { return std::pair(preference, name); }
};

// What broadcasts against a part of `whole` as `x` does against all of it. `cut(x, own_axis)` takes that part along
// `axis`. Null if only a run can tell whether `x` is repeated along it.
Value part_for_broadcast(Value x, Value whole, int axis, const auto& cut) {
  const int own_axis = axis - (whole.rank() - x.rank());
  if (own_axis >= 0 && x.shape()[own_axis] == whole.shape()[axis]) return cut(x, own_axis);
  return own_axis < 0 || x.shape()[own_axis] == 1 ? x : Value();
}

// The rest is what optimize.cpp applies by name.

Rules redundancy_rules(Folding effort);
Rule constant_products(const Multiplier& multiply);  // Which must outlive it.
Rules float_form_rules();

// Those of Dequantize go first, while they can still see a Quantize ahead.
Rules dequantize_rules(Place place);
Rules quantize_rules(Place place);

Rules subnormal_rules();  // In weight.cpp. They go first, before a guard is merged into a bias.

// Models are trained in 16 bits and exported in 32. Such weights become a Cast of what they were.
void restore_halves(Graph& graph, const PassContext& context);
// Leaves quantized and 16-bit weights as they are, where the CPU can read them so.
void narrow_weights(Graph& graph, const PassContext& context);

// Makes one product of those that share their input, for a device on which each step is a launch.
void merge_products(Graph& graph, const PassContext& context);

// Groups arithmetic into Fused nodes. No rule looks inside one, so this comes last.
void fuse(Graph& graph, const PassContext& context);

}  // namespace sprat::passes
