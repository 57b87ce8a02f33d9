// Slice and Split: their shape rules, moves and lowerings.
#include <algorithm>
#include <array>

#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

// Exporters write this bound, or a larger one, for "to the end".
constexpr int64_t far_bound = std::numeric_limits<int32_t>::max();

// The position that a bound names, kept between `low` and `high`. Empty if the bound's sign depends on the run.
std::optional<Dim> position_of(const Dim& bound, const Dim& size, const Dim& low, const Dim& high) {
  if (bound.is_known() && !size.is_known()) {
    if (bound.value() >= far_bound) return high;
    if (bound.value() <= -far_bound) return min(low, high);
  }
  if (bound == high && high == size) return high;
  const std::optional<bool> from_start = at_most(0, bound);
  if (!from_start) return {};
  if (*from_start) return min(bound, high);
  const Dim position = bound + size;
  if (position == high) return high;
  // A position from the end is below `size`, so only an empty axis can put it above `high`.
  return high - low == size ? max(position, low) : min(max(position, low), high);
}

// What a slice takes of one axis.
struct Taken {
  Dim first;
  Dim count;
  int64_t step = 1;
};

std::optional<Taken> take(const Dim& size, const Dim& start, const Dim& end, const Dim& any_step) {
  if (!any_step.is_known()) return {};
  require(any_step != 0, "a step must not be 0");
  constexpr int64_t longest_step = int64_t{1} << 62;
  const int64_t step = std::clamp(any_step.value(), -longest_step, longest_step);
  const Dim high = step > 0 ? size : size - 1;
  const std::optional<Dim> first = position_of(start, size, 0, high);
  const std::optional<Dim> stop = position_of(end, size, step > 0 ? 0 : -1, high);
  if (!first || !stop) return {};
  const Dim distance = step > 0 ? *stop - *first : *first - *stop;
  return Taken{*first, ceil_div(max(distance, 0), std::abs(step)), step};
}

// Calls `visitor(axis, taken)` for each axis that may be sliced. `taken` is empty if it depends on the run.
template <class Visitor>
void for_each_sliced_axis(Facts inputs, Visitor visitor) {
  const Fact& data = inputs[0];
  const std::array lists{List(inputs[1], "the starts"), List(inputs[2], "the ends"), List(inputs[3], "the axes"),
                         List(inputs[4], "the steps")};
  for (const List& list : lists) list.require_length(inputs[1].shape.count());
  const std::optional<Shape> starts = lists[0].dims();
  const std::optional<Shape> ends = lists[1].dims();
  const std::optional<Extents> axes = lists[2].axes(data.rank());
  const std::optional<Shape> steps = lists[3].dims();
  if (!axes || !starts || !ends || !steps) {
    for (const int64_t axis : axes.value_or(all_axes(data.rank()))) visitor(axis, std::nullopt);
    return;
  }
  for (int i = 0; i < axes->rank(); ++i) {
    visitor((*axes)[i], take(data.shape[(*axes)[i]], (*starts)[i], (*ends)[i], (*steps)[i]));
  }
}

Value slice_between(Value x, int axis, Value start, Value end) {
  return emit(Slice{}, {x, start, end, constant_list(x.emitter(), {axis}), constant_list(x.emitter(), {1})});
}

}  // namespace

Fact Slice::infer(Facts inputs) const {
  Fact result{inputs[0].element, inputs[0].shape};
  for_each_sliced_axis(inputs, [&](int64_t axis, const std::optional<Taken>& taken) {
    result.shape[axis] = taken ? taken->count : Dim::symbol();
  });
  return result;
}

Moves Slice::moves(Facts inputs, std::span<const Strided> from, const Strided& to) const {
  Strided part = from[0];
  for_each_sliced_axis(inputs, [&](int64_t axis, const std::optional<Taken>& taken) {
    const int64_t count = taken.value().count.value();
    // A start or step that is never used may be far out of range.
    part =
        part.sliced(static_cast<int>(axis), count > 0 ? taken->first.value() : 0, count, count > 1 ? taken->step : 1);
  });
  return {{0, part, to}};
}

Fact SplitPoints::infer(Facts inputs) const { return {Element::i64, {inputs[0].shape.count() + 1}}; }

void SplitPoints::reference(Tensors inputs, const Tensor& output) const {
  const auto total = inputs[1].get<int64_t>(0);
  int64_t end = 0;
  output.set(0, end);
  for (int64_t part = 0; part < inputs[0].count(); ++part) {
    const auto size = inputs[0].get<int64_t>(part);
    require(size >= 0 && size <= total - end, "part {} has the size {}, but {} are left", part, size, total - end);
    end += size;
    output.set(part + 1, end);
  }
  require(end == total, "the parts add up to {}, but the axis has the size {}", end, total);
}

Value slice(Value x, int axis, const Dim& start, const Dim& end) {
  const Value first = x.emitter().sizes({start});
  return slice_between(x, axis, first, x.emitter().sizes({end}));
}

namespace {

Value lower_slice(Arguments& call) {
  Emitter& emitter = call.emitter();
  const Value starts = call.list("starts", 1);
  const Value ends = call.list("ends", 2);
  const std::optional<int> length = List(starts.fact(), "the starts").length();
  Value axes = call.optional_list("axes", 3);
  if (!axes) axes = count_up(emitter, starts.shape().count());
  Value steps = call[4];
  if (!steps) {
    steps = constant_list(emitter, Extents(length.value_or(1), 1));
    if (!length) steps = emit(Expand{}, {steps, emitter.sizes(starts.shape())});
  }
  return emit(Slice{}, {call[0], starts, ends, axes, steps});
}

Values split(Value x, int axis, const std::vector<Dim>& sizes) {
  Shape shape = x.shape();
  shape[axis] = 0;
  for (const Dim& size : sizes) {
    require(may_be_size(size), "a part would have the size {}", size);
    shape[axis] = shape[axis] + size;
  }
  require(may_equal(shape[axis], x.shape()[axis]), "the parts add up to {}, but axis {} has the size {}", shape[axis],
          axis, x.shape()[axis]);
  // If that is not proved yet, a Reshape checks it in each run.
  x = reshape(x, shape);
  Values parts;
  Dim start = 0;
  for (const Dim& size : sizes) {
    parts.push_back(slice(x, axis, start, start + size));
    start = start + size;
  }
  return parts;
}

Values split_in_each_run(Value x, int axis, Value sizes, int count) {
  const Value points = emit(SplitPoints{}, {reshape(sizes, {count}), x.emitter().sizes({x.shape()[axis]})});
  Values parts;
  Value start = slice(points, 0, 0, 1);
  for (int part = 1; part <= count; ++part) {
    const Value end = slice(points, 0, part, part + 1);
    parts.push_back(slice_between(x, axis, std::exchange(start, end), end));
  }
  return parts;
}

// From opset 18 on, the last part may be smaller.
std::vector<Dim> even_sizes(const Dim& total, int count, int version) {
  std::vector<Dim> sizes(count, version < 18 ? floor_div(total, count) : ceil_div(total, count));
  if (version >= 18) sizes.back() = total - sizes[0] * (count - 1);
  return sizes;
}

Values lower_split(Arguments& call) {
  const Value x = call[0];
  const int axis = call.axis(0);
  const int count = call.output_count();
  const int64_t declared = call.integer("num_outputs", count);
  require(declared == count, "num_outputs is {}, but there are {} outputs", declared, count);
  const Value sizes = call.optional_list("split", 1);
  if (!sizes || sizes.shape().count() == 0) return split(x, axis, even_sizes(x.shape()[axis], count, call.version()));
  require(is_integer(sizes.element()) && sizes.rank() == 1 && may_equal(sizes.shape()[0], count),
          "the sizes must be {} integers, one for each output, not {}", count, sizes.fact());
  if (const auto known = sizes.fact().integers()) return split(x, axis, {known->begin(), known->end()});
  if (const auto symbolic = sizes.fact().dims()) return split(x, axis, *symbolic);
  return split_in_each_run(x, axis, sizes, count);
}

const Registered<Lowering> lowerings{
    {"Slice", 1, 5, Work::movement, lower_slice},
    {"Split", 1, 2, Work::movement, lower_split},
};

}  // namespace
}  // namespace sprat
