// If and Loop, whose bodies are random graphs that read values from outside.
#include "tests/runtime/random/generator.hpp"

namespace sprat::test {
namespace {

Wire truth(Draft& d, bool holds) { return d.constant(Tensor::scalar(Element::boolean, holds ? 1 : 0)); }

// One bool, known at load, when binding or only in a run.
Wire question(Draft& d, Wire x) {
  switch (d.between(0, 4)) {
    case 0:
      return truth(d, d.chance(0.5));
    case 1:
      return d.input(RunSizes{}, Element::boolean);
    case 2:
      return d.call("Less",
                    {d.call("ReduceSum", {x}, {{"keepdims", 0}}), d.constant(Tensor::scalar(x.element(), 0.125))});
    default:
      const Wire size = d.call("Squeeze", {size_formula(d, x)});
      return d.call(d.one_of({"Less", "Greater", "Equal"}), {size, d.integer(d.between(0, 3))});
  }
}

// The branches may give other shapes and ranks, or a value from outside as it is.
Wire branch(Draft& d, Wire x) {
  const Wire chosen = question(d, x);
  const int count = d.one_of({1, 1, 2});
  const auto write = [&](const Wires&) {
    Wires results{grow(d, x, d.between(0, 2), d.chance(0.4) ? arithmetic_layers() : Layers())};
    if (count > 1) results.push_back(d.chance(0.3) ? d.numbers(x, {2}) : d.any_like(results[0]));
    return results;
  };
  const Wires results = d.call_for(count, "If", {chosen}, {}, {d.body({}, write), d.body({}, write)});
  if (count > 1) d.output(results[1]);
  if (d.chance(0.3)) d.output(d.call("Shape", {results[0]}));
  return results[0];
}

// A carried value may grow, shrink, or change places with another.
Wire next_carried(Draft& d, Wire carried, Wire outside, Wire trip) {
  switch (d.between(0, 5)) {
    case 0:
      return d.call("Concat", {carried, outside}, {{"axis", d.axis_of(carried)}});
    case 1:
      return d.call("Slice",
                    {carried, d.call("Unsqueeze", {trip, d.list({0})}), d.list({100}), d.list({d.axis_of(carried)})});
    case 2:
      return activate(d, carried + d.cast(trip, carried.element()));
    case 3:
      return carried + d.input_for(outside, carried.element());
    default:
      return grow(d, carried, d.between(0, 2));
  }
}

Wire repeat(Draft& d, Wire x) {
  const Wire most = d.chance(0.4)   ? d.integer(d.between(0, 3))
                    : d.chance(0.5) ? d.input(RunSizes{}, Element::i64, 0, 3.9)
                                    : d.call("Squeeze", {d.call("Min", {size_formula(d, x), d.list({3})})});
  const Wire starts = d.chance(0.8) ? truth(d, true) : question(d, x);
  const Wire second = d.chance(0.5) ? d.any_like(x) : d.operand_for(x);
  const bool scans = d.chance(0.4);
  const Body body = d.body({d.integer(0), starts, x, second}, [&](const Wires& inputs) {
    const Wire next = next_carried(d, inputs[2], x, inputs[0]);
    Wires results{d.chance(0.7) ? inputs[1] : question(d, next), next, inputs[d.between(2, 3)]};
    if (d.chance(0.2)) std::swap(results[1], results[2]);
    if (scans) results.push_back(d.call("Abs", {inputs[d.between(2, 3)]}));
    return results;
  });
  const Wires results = d.call_for(scans ? 3 : 2, "Loop", {most, starts, x, second}, {}, {body});
  const Wire y = results[d.chance(0.5) ? 0 : d.between(0, std::ssize(results) - 1)];
  if (d.chance(0.5)) d.output(results.back());
  if (d.chance(0.3)) d.output(d.call("Shape", {y}));
  return y;
}

constexpr Layer layers[] = {branch, repeat};

}  // namespace

Layers control_layers() { return layers; }

}  // namespace sprat::test
