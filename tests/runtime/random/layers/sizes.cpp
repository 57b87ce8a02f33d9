// Arithmetic on sizes, which the graph follows symbolically, and the operators that it steers.
#include "tests/runtime/random/generator.hpp"

namespace sprat::test {
namespace {

Wire comparison(Draft& d, Wire a, Wire b) {
  return d.call(d.one_of({"Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"}), {a, b});
}

Wire formula(Draft& d, Wire x, int depth) {
  if (depth == 0 || d.chance(0.15)) {
    if (d.chance(0.3)) return d.list({d.between(-3, 5)});
    const Wire measured = d.chance(0.7) ? x : d.any();
    require(measured.rank() > 0, "no axes");
    const int axis = d.axis_of(measured);
    return d.chance(0.1) ? d.call("Unsqueeze", {d.call("Size", {measured}), d.list({0})})
                         : d.call("Shape", {measured}, {{"start", axis}, {"end", axis + 1}});
  }
  const Wire a = formula(d, x, depth - 1);
  const auto other = [&] { return d.chance(0.1) ? a : formula(d, x, depth - 1); };
  switch (d.between(0, 9)) {
    case 0:
      return d.call(d.one_of({"Neg", "Abs"}), {a});
    case 1:
    case 2:
      return d.call(d.one_of({"Div", "Div", "Mod"}),
                    {a, d.chance(0.7) ? d.list({d.one_of({2, 2, 3, 4, -2})}) : other()});
    case 3:
      return d.call("Where", {comparison(d, a, other()), a, other()});
    case 4:
      return d.cast(d.chance(0.5) ? comparison(d, a, other())
                                  : d.cast(a, d.one_of({Element::i32, Element::boolean, Element::u8})),
                    Element::i64);
    case 5:
      return d.cast(d.call(d.one_of({"Floor", "Ceil"}), {d.cast(a, Element::f32) * d.one_of({0.5, 1.5})}),
                    Element::i64);
    default:
      return d.call(d.one_of({"Add", "Add", "Sub", "Sub", "Mul", "Min", "Max"}), {a, other()});
  }
}

Wire modest(Draft& d, Wire x) {
  return d.call("Min", {d.call("Abs", {size_formula(d, x)}), d.list({d.between(2, 4)})});
}
Wire as_scalar(Draft& d, Wire list) { return d.call("Squeeze", {list, d.list({0})}); }

// The shape, whole, then rearranged.
Wire report(Draft& d, Wire x) {
  const Wire sizes = d.call("Concat", {d.call("Shape", {x}), size_formula(d, x)}, {{"axis", 0}});
  d.output(grow(d, sizes, d.between(0, 2), d.chance(0.7) ? movement_layers() : indexing_layers()));
  return x + d.cast(size_formula(d, x), x.element()) * 0.25;
}

Wire cut(Draft& d, Wire x) {
  const int64_t axis = d.axis_of(x);
  const Wire point = size_formula(d, x);
  const Wire head = d.call("Slice", {x, d.list({0}), point, d.list({axis})});
  const Wire end = d.chance(0.5) ? d.size_of(x, axis) : size_formula(d, x);
  const Wire tail = d.call("Slice", {x, point, end, d.list({axis}), d.list({d.one_of({1, 1, 1, 2, -1})})});
  if (d.chance(0.5)) d.output(d.call("Shape", {tail}));
  return d.chance(0.4) ? d.call("Concat", {head, tail}, {{"axis", axis}}) : d.chance(0.5) ? head : tail;
}

Wire split(Draft& d, Wire x) {
  const int64_t axis = d.axis_of(x);
  const Wire size = d.size_of(x, axis);
  const Wire first = d.chance(0.5) ? size / 2 : d.call("Min", {modest(d, x), size});
  const Wire sizes = d.call("Concat", {first, size - first}, {{"axis", 0}});
  return d.call_for(2, "Split", {x, sizes}, {{"axis", axis}})[d.between(0, 1)];
}

// To a multiple of a window, as Swin does. The pads may be cut off again.
Wire pad_to_multiple(Draft& d, Wire x) {
  const int64_t axis = d.axis_of(x);
  const Wire size = d.size_of(x, axis);
  const Wire window = d.list({d.between(2, 4)});
  const Wire extra = d.call("Mod", {window - d.call("Mod", {size, window}), window});
  const Wire padded = d.call("Pad", {x, d.call("Concat", {d.list({0}), extra}, {{"axis", 0}}), {}, d.list({axis})});
  const Wire windows = d.reshape(padded, {d.call("Shape", {x}, {{"end", axis}}), (size + extra) / window, window,
                                          d.call("Shape", {x}, {{"start", axis + 1}})});
  if (d.chance(0.5)) return windows;
  const Wire restored = d.reshape(activate(d, windows), {d.call("Shape", {padded})});
  return d.call("Slice", {restored, d.list({0}), size, d.list({axis})});
}

Wire repeat(Draft& d, Wire x) {
  if (d.chance(0.5)) return d.call("Expand", {d.call("Unsqueeze", {x, d.list({-1})}), modest(d, x)});
  Wires counts(x.rank(), d.list({1}));
  require(!counts.empty(), "no axes");
  counts[d.axis_of(x)] = modest(d, x);
  return d.call("Tile", {x, d.call("Concat", counts, {{"axis", 0}})});
}

// Positions are counted, or cut from a table.
Wire add_positions(Draft& d, Wire x) {
  const Wire length = d.size_of(x, -1);
  if (d.chance(0.5)) return x + d.call("Slice", {d.numbers(x, {d.one_of({1, 2, 20})}), d.list({0}), length});
  const Wire start = d.chance(0.5) ? d.list({0}) : size_formula(d, x);
  const int64_t step = d.one_of({1, 1, 2, -1});
  const Wire limit = start + length * static_cast<double>(step);
  return x + d.cast(d.call("Range", {as_scalar(d, start), as_scalar(d, limit), d.integer(step)}), x.element()) * 0.25;
}

Wire pick_range(Draft& d, Wire x) {
  const int64_t axis = d.axis_of(x);
  const Wire size = d.mishap() ? d.size_of(x, axis) + -1 : d.size_of(x, axis);
  Wire range = d.call("Range", {d.integer(d.mishap() ? 1 : 0), as_scalar(d, size), d.integer(d.mishap() ? 2 : 1)});
  if (d.chance(0.3)) range = d.call("Unsqueeze", {range, d.list({d.between(0, 1)})});
  return d.call("Gather", {x, range}, {{"axis", axis}});
}

// What the file computes of a result's shape must be what a run gives it.
Wire measured(Draft& d, Wire x) {
  const Wire y = grow(d, x, d.between(1, 2));
  d.output(d.call("Shape", {y}));
  return y;
}

constexpr Layer layers[] = {report, report,        cut,        cut,      split,   pad_to_multiple,
                            repeat, add_positions, pick_range, measured, measured};

}  // namespace

Wire size_formula(Draft& d, Wire x) { return formula(d, x, static_cast<int>(d.between(1, 3))); }

Layers size_layers() { return layers; }

}  // namespace sprat::test
