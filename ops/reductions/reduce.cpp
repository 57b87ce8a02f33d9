// Reductions: their shape rule, reference and lowerings, those of global pools included.
#include "ops/reductions/reduce.hpp"

#include <algorithm>
#include <array>

#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

using Kind = Reduce::Kind;

// The result of reducing no elements. Infinities saturate to an integer's extremes.
double reduce_nothing(Kind kind, Element element) {
  if (element == Element::boolean) return kind == Kind::min ? 1 : 0;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr std::array results{0.0, std::numeric_limits<double>::quiet_NaN(), -infinity, infinity, 1.0};
  return results[static_cast<int>(kind)];
}

template <class Wide>
Wide reduce_lane(Kind kind, const Tensor& x, const Strided& lane) {
  Wide result = kind == Kind::max || kind == Kind::min ? x.get<Wide>(lane.offset) : (kind == Kind::product ? 1 : 0);
  for_each_index(lane.extents, [&](const Extents& index) {
    const auto value = x.get<Wide>(lane.at(index));
    if (kind == Kind::max) {
      result = wide::max(result, value);
    } else if (kind == Kind::product) {
      result = wide::multiply(result, value);
    } else {
      result = kind == Kind::min ? wide::min(result, value) : wide::add(result, value);
    }
  });
  return kind == Kind::mean ? result / static_cast<Wide>(lane.count()) : result;
}

}  // namespace

std::optional<Extents> Reduce::axes(Facts inputs) {
  std::optional<Extents> axes = List(inputs[1], "the axes").axes(inputs[0].rank());
  if (axes) std::ranges::sort(*axes);
  return axes;
}

std::string_view Reduce::name() const {
  constexpr std::array<std::string_view, 5> names{"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"};
  return names[static_cast<int>(kind)];
}

std::optional<Fact> Reduce::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  if (kind != Kind::max && kind != Kind::min) require_number(x);
  const std::optional<Extents> reduced = axes(inputs);
  if (!reduced) {
    const std::optional<int> dropped = keep_axes ? 0 : List(inputs[1], "the axes").length();
    if (!dropped) return {};
    require(*dropped <= x.rank(), "the input has {} axes, so {} cannot be reduced", x.rank(), *dropped);
    return Fact{x.element, unknown_shape(x.rank() - *dropped)};
  }
  Fact result{x.element};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!contains(*reduced, axis)) {
      result.shape.push_back(x.shape[axis]);
    } else if (keep_axes) {
      result.shape.push_back(1);
    }
  }
  return result;
}

void Reduce::reference(Tensors inputs, const Tensor& output) const {
  const Tensor& x = inputs[0];
  // The first element of each lane, and the elements of one lane.
  Strided starts = Strided::dense(x.extents());
  Strided lane{Extents(x.rank(), 1), starts.strides};
  for (int64_t i = 0; i < inputs[1].count(); ++i) {
    const int axis = axis_in(inputs[1].get<int64_t>(i), x.rank());
    std::swap(starts.extents[axis], lane.extents[axis]);
  }
  int64_t next = 0;
  for_each_index(starts.extents, [&](const Extents& index) {
    if (x.count() == 0) return output.set(next++, reduce_nothing(kind, x.element()));
    lane.offset = starts.at(index);
    visit_wide(x.element(), [&]<class Wide>(Wide) { output.set(next++, reduce_lane<Wide>(kind, x, lane)); });
  });
}

Value reduce(Reduce::Kind kind, Value x, const Extents& axes) {
  return emit(Reduce{kind}, {x, constant_list(x.emitter(), axes)});
}

namespace {

// In ONNX an empty list means all axes, unless an attribute says none.
Value read_axes(Arguments& call) {
  const bool empty_means_all = !call.flag("noop_with_empty_axes");
  const Value axes = call.optional_list("axes", 1);
  const Dim length = axes ? axes.shape().count() : 0;
  if (length == 0) return count_up(call.emitter(), empty_means_all ? call[0].rank() : 0);
  if (length.is_known() || !empty_means_all) return axes;
  const Value all_if_empty = count_up(call.emitter(), max(1 - length, 0) * call[0].rank());
  return emit(Concat{0}, {cast(axes, Element::i64), all_if_empty});
}

Value reduce_as_called(Arguments& call, Kind kind, Value x) {
  return emit(Reduce{kind, call.flag("keepdims", true)}, {x, read_axes(call)});
}

template <Kind kind>
Value plain(Arguments& call) {
  return reduce_as_called(call, kind, call[0]);
}

// The sum of narrow integers must not wrap.
Value lower_mean(Arguments& call) {
  const Element element = call[0].element();
  if (!is_integer(element) || size_of(element) == sizeof(int64_t)) return reduce_as_called(call, Kind::mean, call[0]);
  return emit(Cast{element}, {reduce_as_called(call, Kind::mean, cast(call[0], Element::i64))});  // Of any rank.
}

Value lower_sum_square(Arguments& call) { return reduce_as_called(call, Kind::sum, call[0] * call[0]); }

Value lower_l1(Arguments& call) { return reduce_as_called(call, Kind::sum, compute(Function::abs, {call[0]})); }

// Integers go through float64.
template <Value (*formula)(Arguments&, Value)>
Value in_floats(Arguments& call) {
  const Element element = call[0].element();
  if (!is_integer(element)) return formula(call, call[0]);
  return emit(Cast{element}, {formula(call, cast(call[0], Element::f64))});
}

Value l2(Arguments& call, Value x) { return compute(Function::sqrt, {reduce_as_called(call, Kind::sum, x * x)}); }

Value log_sum(Arguments& call, Value x) { return compute(Function::log, {reduce_as_called(call, Kind::sum, x)}); }

// The peak is taken out, so that no exponential overflows. It is made finite, as infinity less itself is NaN.
Value log_sum_exp(Arguments& call, Value x) {
  const double largest =
      x.element() == Element::f64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
  const Value peak = emit(Reduce{Kind::max}, {x, read_axes(call)});
  const Value shift = emit(Pointwise{Function::clamp, -largest, largest}, {peak});
  const Value rest = log_sum(call, compute(Function::exp, {x - shift}));
  return rest + reduce_as_called(call, Kind::max, shift);
}

template <Kind kind>
Value global_pool(Arguments& call) {
  const Value x = call[0];
  require_least_rank(x.fact(), 2, "the input");
  return reduce(kind, x, between(all_axes(x.rank()), 2, x.rank()));
}

const Registered<Lowering> lowerings{
    {"GlobalAveragePool", 1, 1, Work::arithmetic, global_pool<Kind::mean>},
    {"GlobalMaxPool", 1, 1, Work::arithmetic, global_pool<Kind::max>},
    {"ReduceL1", 1, 2, Work::arithmetic, lower_l1},
    {"ReduceL2", 1, 2, Work::arithmetic, in_floats<l2>},
    {"ReduceLogSum", 1, 2, Work::arithmetic, in_floats<log_sum>},
    {"ReduceLogSumExp", 1, 2, Work::arithmetic, in_floats<log_sum_exp>},
    {"ReduceMax", 1, 2, Work::arithmetic, plain<Kind::max>},
    {"ReduceMean", 1, 2, Work::arithmetic, lower_mean},
    {"ReduceMin", 1, 2, Work::arithmetic, plain<Kind::min>},
    {"ReduceProd", 1, 2, Work::arithmetic, plain<Kind::product>},
    {"ReduceSum", 1, 2, Work::arithmetic, plain<Kind::sum>},
    {"ReduceSumSquare", 1, 2, Work::arithmetic, lower_sum_square},
};

}  // namespace
}  // namespace sprat
