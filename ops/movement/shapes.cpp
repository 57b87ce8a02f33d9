// Operators on extents: their shape rules, references and lowerings.
#include "ops/movement/shapes.hpp"

#include <algorithm>
#include <cmath>

#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

// A tensor of which only the type, and perhaps the rank, is known.
std::optional<Fact> of_rank(Element element, std::optional<int> rank) {
  if (!rank) return {};
  return Fact{element, unknown_shape(*rank)};
}

// The target with its zeros and its -1 replaced.
Shape resolve(const Shape& input, const Shape& target, bool allow_zero) {
  Shape result = target;
  // Copied axes are left out of both counts, so that -1 has a value even if one of them is empty.
  Shape uncopied = input;
  Dim taken = 1;
  Dim* rest = nullptr;
  for (int axis = 0; axis < target.rank(); ++axis) {
    if (target[axis] == -1) {
      require(!rest, "the target {} has more than one -1", target);
      rest = &result[axis];
    } else if (target[axis] == 0 && !allow_zero) {
      require(axis < input.rank(), "the target {} copies axis {}, which {} lacks", target, axis, input);
      result[axis] = std::exchange(uncopied[axis], 1);
    } else {
      require(may_be_size(target[axis]), "the target {} has a negative size", target);
      taken = taken * target[axis];
    }
  }
  if (rest) {
    require(taken != 0, "the -1 in the target {} has no value beside a 0", target);
    // A free size in the target may be 0 in a run, and then copies the empty axis out of the count.
    const bool is_open = !allow_zero && !taken.is_known() && uncopied.count() == 0;
    *rest = is_open ? Dim::symbol() : floor_div(uncopied.count(), taken);
  }
  return result;
}

// `size_of(input, axis)` gives an input's concrete size.
template <class SizeOf>
void write_sizes(const Sizes& sizes, SizeOf size_of, const Tensor& output) {
  const auto value_of = [&](const Dim& symbol) {
    const auto source = std::ranges::find(sizes.sources, symbol, &Sizes::Source::symbol);
    require(source != sizes.sources.end(), "no input gives the size {}", symbol);
    return size_of(source - sizes.sources.begin(), source->axis);
  };
  for (int64_t i = 0; i < output.count(); ++i) output.set(i, sizes.values[i].evaluate(std::cref(value_of)));
}

Dim integer_range_length(Facts inputs) {
  const auto start = inputs[0].dims();
  const auto limit = inputs[1].dims();
  const auto delta = inputs[2].integers();
  if (!start || !limit || !delta) return Dim::symbol();
  const Dim step = delta->front();
  const Dim distance = limit->front() - start->front();
  return max(delta->front() > 0 ? ceil_div(distance, step) : ceil_div(0 - distance, 0 - step), 0);
}

Dim float_range_length(Facts inputs) {
  const auto start = inputs[0].scalar();
  const auto limit = inputs[1].scalar();
  const auto delta = inputs[2].scalar();
  if (!start || !limit || !delta) return Dim::symbol();
  const double length = std::max(std::ceil((*limit - *start) / *delta), 0.0);
  require(length < 0x1p62, "the range from {} to {} by {} has no end", *start, *limit, *delta);
  return static_cast<int64_t>(length);
}

}  // namespace

std::optional<Fact> Reshape::infer(Facts inputs) const {
  const Fact& data = inputs[0];
  const List list(inputs[1], "the target");
  const std::optional<Shape> target = list.dims();
  if (!target) return of_rank(data.element, list.length());
  Fact result{data.element, resolve(data.shape, *target, allow_zero)};
  require(may_equal(result.shape.count(), data.shape.count()), "{} cannot be reshaped to {}", data.shape, *target);
  return result;
}

std::optional<Fact> Squeeze::infer(Facts inputs) const {
  const Fact& data = inputs[0];
  Fact result{data.element};
  if (inputs.size() == 1) {
    for (const Dim& size : data.shape) {
      if (size == 1) continue;
      if (may_equal(size, 1)) return {};
      result.shape.push_back(size);
    }
    return result;
  }
  const List list(inputs[1], "the axes");
  if (!list.length()) return {};
  require(*list.length() <= data.rank(), "the input has {} axes, so {} cannot go", data.rank(), *list.length());
  const std::optional<Extents> axes = list.axes(data.rank());
  if (!axes) return of_rank(data.element, data.rank() - *list.length());
  for (int axis = 0; axis < data.rank(); ++axis) {
    if (contains(*axes, axis)) {
      require(may_equal(data.shape[axis], 1), "axis {} has the size {}, not 1", axis, data.shape[axis]);
    } else {
      result.shape.push_back(data.shape[axis]);
    }
  }
  return result;
}

std::optional<Fact> Unsqueeze::infer(Facts inputs) const {
  const Fact& data = inputs[0];
  const List list(inputs[1], "the axes");
  if (!list.length()) return {};
  const int rank = data.rank() + *list.length();
  const std::optional<Extents> axes = list.axes(rank);
  if (!axes) return of_rank(data.element, rank);
  Fact result{data.element};
  const Dim* next = data.shape.data();
  for (int axis = 0; axis < rank; ++axis) result.shape.push_back(contains(*axes, axis) ? 1 : *next++);
  return result;
}

Fact Sizes::infer(Facts inputs) const {
  require(inputs.size() == sources.size(), "Sizes takes {} inputs, not {}", sources.size(), inputs.size());
  require(!is_float(element) && is_plain(element) && std::ssize(values) == count_of(extents),
          "{} sizes cannot make {}{}", values.size(), element, extents);
  for (const Source& source : sources) require(source.axis >= 0, "the axis {} must count from 0", source.axis);
  Fact result{element, Shape(extents)};
  bool known = true;
  bool unchanged = true;
  for (size_t i = 0; i < sources.size(); ++i) {
    known &= inputs[i].dim(sources[i].axis).is_known();
    unchanged &= inputs[i].dim(sources[i].axis) == sources[i].symbol;
  }
  if (known) {
    result.constant = Tensor(element, extents);
    write_sizes(*this, [&](size_t input, int axis) { return inputs[input].shape[axis].value(); }, result.constant);
  } else if (unchanged) {
    result.symbolic = values;
  }
  return result;
}

void Sizes::reference(Tensors inputs, const Tensor& output) const {
  write_sizes(*this, [&](size_t input, int axis) { return inputs[input].extents()[axis]; }, output);
}

Fact Range::infer(Facts inputs) const {
  require_same_element(inputs);
  require_number(inputs[0]);
  for (const Fact& input : inputs) require_one_element(input, "start, limit and delta each");
  require(inputs[2].scalar() != 0, "delta must not be 0");
  const Element element = inputs[0].element;
  return {element, {is_float(element) ? float_range_length(inputs) : integer_range_length(inputs)}};
}

void Range::reference(Tensors inputs, const Tensor& output) const {
  visit_wide(output.element(), [&]<class Wide>(Wide) {
    const auto start = inputs[0].get<Wide>(0);
    const auto delta = inputs[2].get<Wide>(0);
    visit(output.element(), [&]<class Stored>(std::type_identity<Stored>) {
      Wide steps = 0;
      for (Stored& number : std::span(output.data<Stored>(), output.count())) {
        number = convert<Stored>(wide::add(start, wide::multiply(steps++, delta)));
      }
    });
  });
}

Value reshape(Value x, const Shape& target) {
  return x.shape() == target ? x : emit(Reshape{.allow_zero = true}, {x, x.emitter().sizes(target)});
}

Value flatten(Value x, int axis) {
  return reshape(x, {between(x.shape(), 0, axis).count(), between(x.shape(), axis, x.rank()).count()});
}

Value per_channel(Value values, Value x, std::string_view what) {
  require_least_rank(x.fact(), 1, "the input");
  const Dim channels = x.rank() > 1 ? x.shape()[1] : 1;
  require(values.rank() == 1 && may_equal(values.shape()[0], channels),
          "{} has the shape {}, but must have one value for each of {} channels", what, values.shape(), channels);
  Shape shape(std::max(x.rank() - 1, 1), 1);
  shape[0] = channels.is_known() ? channels : values.shape()[0];
  return reshape(values, shape);
}

Value along(Value vector, int axis, int rank) {
  Shape shape(rank, 1);
  shape[axis] = vector.shape().count();
  return reshape(vector, shape);
}

Value count_up(Emitter& emitter, const Dim& count) {
  if (count.is_known() && count.value() <= max_rank) {
    return constant_list(emitter, all_axes(static_cast<int>(count.value())));
  }
  const Value limit = emitter.sizes({count});
  return emit(Range{}, {scalar_like(limit, 0), limit, scalar_like(limit, 1)});
}

Value count_up_to(Value count) {
  const Value range = emit(Range{}, {scalar_like(count, 0), count, scalar_like(count, 1)});
  return emit(Expand{}, {range, count});  // Unlike Range, this refuses a negative count.
}

namespace {

Value lower_flatten(Arguments& call) {
  const int rank = call[0].rank();
  return flatten(call[0], call.integer("axis", 1) == rank ? rank : call.axis(1));
}

Value lower_shape(Arguments& call) {
  const int rank = call[0].rank();
  const auto bound = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int start = bound(call.integer("start", 0));
  const int end = bound(call.integer("end", rank));
  return call.emitter().sizes(between(call[0].shape(), start, std::max(start, end)));
}

Value lower_size(Arguments& call) { return reshape(call.emitter().sizes({call[0].shape().count()}), {}); }

Value lower_reshape(Arguments& call) { return emit(Reshape{call.flag("allowzero")}, call.inputs()); }

Value lower_squeeze(Arguments& call) {
  const Value axes = call.optional_list("axes", 1);
  // An empty attribute counts as none, but an empty input does not.
  const bool has_axes = call[1] || (axes && axes.shape().count() != 0);
  return has_axes ? emit(Squeeze{}, {call[0], axes}) : emit(Squeeze{}, {call[0]});
}

Value lower_unsqueeze(Arguments& call) { return emit(Unsqueeze{}, {call[0], call.list("axes", 1)}); }

Value lower_range(Arguments& call) {
  call.ignore({"stash_type"});  // Each element is computed on its own, in double.
  return emit(Range{}, call.inputs());
}

const Registered<Lowering> lowerings{
    {"Flatten", 1, 1, Work::movement, lower_flatten},
    {"Identity", 1, 1, Work::movement, [](Arguments& call) { return call[0]; }},
    {"Range", 3, 3, Work::arithmetic, lower_range},
    {"Reshape", 2, 2, Work::movement, lower_reshape},
    {"Shape", 1, 1, Work::movement, lower_shape},
    {"Size", 1, 1, Work::movement, lower_size},
    {"Squeeze", 1, 2, Work::movement, lower_squeeze},
    {"Unsqueeze", 1, 2, Work::movement, lower_unsqueeze},
};

}  // namespace
}  // namespace sprat
