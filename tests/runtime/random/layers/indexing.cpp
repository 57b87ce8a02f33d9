// Gathers, scatters and sorts, among them those whose result has a size that depends on data.
#include "tests/runtime/random/generator.hpp"

namespace sprat::test {
namespace {

int64_t shortest(Wire x, int64_t axis) { return std::ranges::min(x.sizes(axis)); }

// Positions on the axis, which may count from its end.
Wire positions(Draft& d, Wire x, int64_t axis, const RunSizes& sizes, Element element = Element::i64) {
  const double bound = static_cast<double>(shortest(x, axis));
  return d.input(sizes, element, -bound - 0.9, bound - 0.1);
}

// Evenly rising indices make a Slice.
Wire pick(Draft& d, Wire x) {
  const int64_t axis = d.spelled(x, d.axis_of(x));
  if (d.chance(0.3)) return d.call("Gather", {x, d.integer(d.one_of({0, 0, -1, -1, 1, -2}))}, {{"axis", axis}});
  if (d.chance(0.3)) {
    const RunSizes sizes = d.one_of<RunSizes>({{}, {{2, 0, 3}}, {{2, 2, 2}, {1, 3, 2}}});
    return d.call("Gather", {x, positions(d, x, axis, sizes, d.one_of({Element::i32, Element::i64}))},
                  {{"axis", axis}});
  }
  Extents indices(d.between(d.mishap() ? 0 : 1, 4));
  int64_t next = d.one_of<int64_t>({0, 0, 1, -1, -indices.rank(), -indices.rank() - 1});
  const int64_t step = d.one_of({1, 1, 1, 2, 0, -1});
  for (int64_t& index : indices) index = std::exchange(next, next + (d.mishap() ? step + 1 : step));
  const Tensor list = Tensor::list(indices);
  return d.call("Gather", {x, d.constant(list.count() == 4 && d.chance(0.5) ? list.reshaped({2, 2}) : list)},
                {{"axis", axis}});
}

Wire pick_elements(Draft& d, Wire x) {
  require(x.rank() > 0, "no axes");
  const int64_t axis = d.axis_of(x);
  if (d.chance(0.3)) return d.call("GatherND", {x, positions(d, x, 0, {{2, 1, 3}, {1, 1, 1}})});
  RunSizes sizes = sizes_of(x);
  if (d.chance(0.5)) sizes[axis].fill(d.between(1, 3));
  return d.call("GatherElements", {x, positions(d, x, axis, sizes)}, {{"axis", axis}});
}

// Updates meet only under a reduction, since ONNX leaves their order open.
Wire scatter(Draft& d, Wire x) {
  require(x.rank() > 0, "no axes");
  const bool reduces = d.chance(0.5);
  Attributes attributes{{"reduction", reduces ? d.one_of({"add", "mul", "max", "min"}) : "none"}};
  const bool by_elements = d.chance(0.5);
  const int64_t axis = by_elements ? d.axis_of(x) : 0;
  const Wire updates = d.slice(d.any_like(x), axis, 0, reduces ? 3 : 1);
  if (!by_elements)
    return d.call("ScatterND", {x, positions(d, x, 0, {updates.sizes(0), {1, 1, 1}}), updates}, attributes);
  attributes["axis"] = axis;
  return d.call("ScatterElements", {x, positions(d, x, axis, sizes_of(updates)), updates}, attributes);
}

Wire top(Draft& d, Wire x) {
  require(x.is_finite(), "ONNX leaves NaN's place open");
  const int64_t axis = d.axis_of(x);
  Wire indices;
  if (d.chance(0.5)) {
    const Wire count = d.call("Min", {d.size_of(x, axis), d.list({d.between(1, 4)})});
    const Wires found = d.call_for(2, "TopK", {x, count}, {{"axis", axis}, {"largest", d.between(0, 1)}});
    if (d.chance(0.5)) return found[0];
    indices = found[1];
  } else {
    indices = d.call(d.one_of({"ArgMax", "ArgMin"}), {x}, {{"axis", axis}, {"select_last_index", d.between(0, 1)}});
  }
  if (d.chance(0.3)) d.output(indices);
  return d.call("GatherElements", {d.any_like(x), indices}, {{"axis", axis}});
}

// As a detector keeps the rows that pass a test.
Wire filter(Draft& d, Wire x) {
  require(x.rank() > 0, "no axes");
  if (d.chance(0.3)) {
    const Wire places = d.call("NonZero", {d.call("Expand", {condition(d, x), d.call("Shape", {x})})});
    return d.call("GatherND", {x, d.transpose(places, {1, 0})});
  }
  const int64_t axis = d.axis_of(x);
  const Wire passes = d.input(RunSizes{x.sizes(axis)}, Element::boolean);
  if (d.chance(0.5)) return d.call("Compress", {x, passes}, {{"axis", axis}});
  return d.call("Gather", {x, d.call("Squeeze", {d.call("NonZero", {passes}), d.list({0})})}, {{"axis", axis}});
}

// The bounds are inputs, and change between runs that may have the same sizes.
Wire cut_by_data(Draft& d, Wire x) {
  const RunSizes one{{1, 1, 1}};
  return d.call("Slice",
                {x, d.input(one, Element::i64, -1.9, 1.9), d.input(one, Element::i64, 1, 9), d.list({d.axis_of(x)})});
}

Wire accumulate(Draft& d, Wire x) {
  if (d.chance(0.4)) return d.call("Trilu", {x, d.integer(d.between(-1, 1))}, {{"upper", d.between(0, 1)}});
  return d.call("CumSum", {x, d.integer(d.spelled(x, d.axis_of(x)))},
                {{"exclusive", d.between(0, 1)}, {"reverse", d.between(0, 1)}});
}

constexpr Layer layers[] = {pick, pick, pick, pick_elements, scatter, top, filter, cut_by_data, accumulate};

}  // namespace

Layers indexing_layers() { return layers; }

}  // namespace sprat::test
