// Operators that walk along one axis: ArgMax, ArgMin, and the cumulative sums and products.
#include <array>

#include "ops/lowering.hpp"
#include "ops/reductions/lanes.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/reference.hpp"

namespace sprat {
namespace {

template <class Wide>
int64_t position_in(const Lane& lane, const ArgReduce& op) {
  const auto beats = [&](int64_t i, int64_t j) {
    const auto a = lane.input.get<Wide>(lane.place(i));
    const auto b = lane.input.get<Wide>(lane.place(j));
    return std::isnan(a) ? !std::isnan(b) : (op.largest ? a > b : a < b);
  };
  int64_t best = 0;
  for (int64_t i = 1; i < lane.length; ++i) {
    if (op.last ? !beats(best, i) : beats(i, best)) best = i;
  }
  return best;
}

double log_add_exp(double a, double b) {
  const double peak = wide::max(a, b);
  return std::isfinite(peak) ? peak + std::log1p(std::exp(-std::abs(a - b))) : peak;
}

template <class Wide>
void accumulate(const Lane& lane, const Accumulate& op, Wide total, Wide (*join)(Wide, Wide)) {
  for (int64_t i = 0; i < lane.length; ++i) {
    const int64_t place = lane.place(op.reverse ? lane.length - 1 - i : i);
    const Wide before = total;
    total = join(total, lane.input.get<Wide>(place));
    lane.output.set(place, op.exclusive ? before : total);
  }
}

}  // namespace

Fact ArgReduce::infer(Facts inputs) const {
  require_number(inputs[0]);
  const bool is_empty = inputs[0].dim(axis) == 0;
  Fact result{Element::i64, inputs[0].shape};
  result.shape[axis] = 1;
  require(!is_empty || may_equal(result.shape.count(), 0), "axis {} is empty, so it has no largest or smallest element",
          axis);
  if (!keep_axis) result.shape.erase(result.shape.begin() + axis);
  return result;
}

void ArgReduce::reference(Tensors inputs, const Tensor& output) const {
  int64_t next = 0;
  for_each_lane(inputs[0], output, axis, axis + 1, [&](const Lane& lane) {
    visit_wide(inputs[0].element(), [&]<class Wide>(Wide) { output.set(next++, position_in<Wide>(lane, *this)); });
  });
}

std::string_view Accumulate::name() const {
  constexpr std::array<std::string_view, 3> names{"CumSum", "CumProd", "LogCumSumExp"};
  return names[static_cast<int>(kind)];
}

Fact Accumulate::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  kind == Kind::log_sum_exp ? require_float(x) : require_number(x);
  const List axis(inputs[1], "the axis");
  axis.require_length(1);
  axis.axes(x.rank());  // Checks its range.
  return {x.element, x.shape};
}

void Accumulate::reference(Tensors inputs, const Tensor& output) const {
  const int axis = axis_in(inputs[1].get<int64_t>(0), output.rank());
  for_each_lane(inputs[0], output, axis, axis + 1, [&](const Lane& lane) {
    if (kind == Kind::log_sum_exp) return accumulate<double>(lane, *this, -INFINITY, log_add_exp);
    visit_wide(output.element(), [&]<class Wide>(Wide) {
      const bool adds = kind == Kind::sum;
      accumulate<Wide>(lane, *this, adds ? 0 : 1, adds ? wide::add<Wide> : wide::multiply<Wide>);
    });
  });
}

namespace {

template <bool largest>
Value lower_arg(Arguments& call) {
  return emit(ArgReduce{call.axis(0), largest, call.flag("keepdims", true), call.flag("select_last_index")}, {call[0]});
}

template <Accumulate::Kind kind>
Value cumulative(Arguments& call) {
  return emit(Accumulate{kind, call.flag("exclusive"), call.flag("reverse")}, call.inputs());
}

Value lower_log_cum_sum_exp(Arguments& call) {
  return emit(Accumulate{Accumulate::Kind::log_sum_exp}, {call[0], constant_list(call.emitter(), {call.axis(0)})});
}

const Registered<Lowering> lowerings{
    {"ArgMax", 1, 1, Work::comparison, lower_arg<true>},
    {"ArgMin", 1, 1, Work::comparison, lower_arg<false>},
    {"CumProd", 2, 2, Work::arithmetic, cumulative<Accumulate::Kind::product>},
    {"CumSum", 2, 2, Work::arithmetic, cumulative<Accumulate::Kind::sum>},
    {"LogCumSumExp", 1, 1, Work::arithmetic, lower_log_cum_sum_exp},
};

}  // namespace
}  // namespace sprat
