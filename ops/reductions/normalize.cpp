// Normalizations and Softmax: their shape rules, references and lowerings.
#include "ops/reductions/normalize.hpp"

#include <cmath>

#include "ops/core/counted.hpp"
#include "ops/indexing/scatter.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reductions/lanes.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

Fact same_as(const Fact& x, int axis) {
  require_float(x);
  require(axis >= 0 && axis < x.rank(), "the input has rank {}, so no axis {}", x.rank(), axis);
  return {x.element, x.shape};
}

}  // namespace

Fact Normalize::infer(Facts inputs) const { return same_as(inputs[0], axis); }

void Normalize::reference(Tensors inputs, const Tensor& output) const {
  for_each_lane(inputs[0], output, axis, output.rank(), [&](const Lane& lane) {
    const double mean = centred ? lane.mean([](double x) { return x; }) : 0;
    const double deviation = std::sqrt(lane.mean([&](double x) { return (x - mean) * (x - mean); }) + epsilon);
    lane.write([&](double x) { return (x - mean) / deviation; });
  });
}

Fact Softmax::infer(Facts inputs) const { return same_as(inputs[0], axis); }

void Softmax::reference(Tensors inputs, const Tensor& output) const {
  CountedVector<double> weights;
  for_each_lane(inputs[0], output, axis, axis + 1, [&](const Lane& lane) {
    weights.clear();
    double peak = lane[0];
    for (int64_t i = 1; i < lane.length; ++i) peak = std::max(peak, lane[i]);
    const double total = lane.sum([&](double x) { return weights.emplace_back(std::exp(x - peak)); });
    for (int64_t i = 0; i < lane.length; ++i) output.set(lane.place(i), weights[i] / total);
  });
}

// The largest of a softmax is 1 over its sum of powers, and cannot underflow.
Value log_softmax(Value x, int axis) {
  const auto largest = [&](Value lanes) { return reduce(Reduce::Kind::max, lanes, {axis}); };
  const Value shifted = x - largest(x);
  return shifted + compute(Function::log, {largest(emit(Softmax{axis}, {x}))});
}

namespace {

float read_epsilon(Arguments& call) { return call.real("epsilon", 1e-5F); }

// Statistics are never narrower than float32, whatever `stash_type` allows.
Value normalize(Arguments& call, Value x, int axis, bool centred = true) {
  call.ignore({"stash_type"});
  return emit(Normalize{axis, read_epsilon(call), centred}, {x});
}

Value deviation(Value variance, float epsilon) {
  return compute(Function::sqrt, {variance + scalar_like(variance, epsilon)});
}

struct Moments {
  Value mean;
  Value variance;
};

Moments moments(Value x, const Extents& axes) {
  const Value mean = reduce(Reduce::Kind::mean, x, axes);
  const Value centred = x - mean;
  return {mean, reduce(Reduce::Kind::mean, centred * centred, axes)};
}

Values lower_layer_normalization(Arguments& call) {
  const Value x = call[0];
  const int axis = call.axis(-1);
  require_broadcasts_to(call[1].fact(), x.shape(), "the scale");
  Value y = normalize(call, x, axis) * call[1];
  if (call[2]) {
    require_broadcasts_to(call[2].fact(), x.shape(), "the bias");
    y = y + call[2];
  }
  if (call.output_count() == 1) return {y};
  const Element stash = element_numbered(call.integer("stash_type", 1));
  const auto [mean, variance] = moments(x, between(all_axes(x.rank()), axis, x.rank()));
  return {y, cast(mean, stash), cast(scalar_like(x, 1) / deviation(variance, read_epsilon(call)), stash)};
}

// The result has the scale's type.
Value lower_rms_normalization(Arguments& call) {
  require_float(call[1].fact());
  require_broadcasts_to(call[1].fact(), call[0].shape(), "the scale");
  const Value x = widen(call[0]);
  const Value scale = cast(call[1], x.element());
  return round_to(normalize(call, x, call.axis(-1), false) * scale, call[1].element());
}

Value scale_channels(Arguments& call, Value x) {
  const Value scaled = x * per_channel(call[1], x, "the scale");
  return scaled + per_channel(call[2], x, "the bias");
}

Value lower_instance_normalization(Arguments& call) {
  require_least_rank(call[0].fact(), 3, "the input");
  return scale_channels(call, normalize(call, call[0], 2));
}

Value lower_group_normalization(Arguments& call) {
  const Value x = call[0];
  require_least_rank(x.fact(), 2, "the input");
  const int64_t groups = call.integer("num_groups");
  require(groups >= 1, "there are {} groups, but must be at least 1", groups);
  const Dim depth = floor_div(x.shape()[1], groups);
  require(may_equal(depth * groups, x.shape()[1]), "{} channels do not divide into {} groups", x.shape()[1], groups);
  const Value grouped = reshape(x, {x.shape()[0], groups, depth * between(x.shape(), 2, x.rank()).count()});
  const Value y = normalize(call, grouped, 2);
  // Before opset 21, scale and bias have a value for each group.
  if (call.version() < 21) return reshape(scale_channels(call, y), x.shape());
  return scale_channels(call, reshape(y, x.shape()));
}

// Returns the output, then the running statistics, then (before opset 14) those of this batch.
Values lower_batch_normalization(Arguments& call) {
  const Value x = call[0];
  const bool by_channel = call.flag("spatial", true);
  const bool trains = call.flag("training_mode", call.version() < 14 && call.output_count() > 1);
  const float momentum = call.real("momentum", 0.9F);
  const auto parameter = [&](int input, std::string_view what) {
    require_float(call[input].fact());
    const Value values = cast(call[input], x.element());
    require(by_channel || values.rank() == x.rank() - 1, "{} must have the shape of one sample", what);
    return by_channel ? per_channel(values, x, what) : values;
  };
  const Moments running{parameter(3, "the mean"), parameter(4, "the variance")};
  const auto normalized = [&](const Moments& used) {
    const Value gain = parameter(1, "the scale");
    const Value scale = gain / deviation(used.variance, read_epsilon(call));
    const Value bias = parameter(2, "the bias");
    const Value shift = bias - used.mean * scale;
    return x * scale + shift;
  };
  if (!trains) return {normalized(running)};

  const Extents later_axes = by_channel && x.rank() > 2 ? between(all_axes(x.rank()), 2, x.rank()) : Extents();
  const Moments batch = moments(x, joined({0}, later_axes));
  const auto like_input = [&](int input, Value values) {
    return cast(reshape(values, call[input].shape()), call.stored_element(input));
  };
  const auto blend = [&](Value old, Value now) {
    const Value kept = old * scalar_like(x, momentum);
    return kept + now * scalar_like(x, 1.0 - momentum);
  };
  return {normalized(batch), like_input(3, blend(running.mean, batch.mean)),
          like_input(4, blend(running.variance, batch.variance)), like_input(3, batch.mean),
          like_input(4, batch.variance)};
}

Value lower_mean_variance_normalization(Arguments& call) {
  const Value x = call[0];
  require_float(x.fact());
  const Extents axes = call.integers("axes", Extents{0, 2, 3});
  const auto [mean, variance] = moments(x, axes.empty() ? all_axes(x.rank()) : axes);
  const Value spread = compute(Function::sqrt, {variance}) + scalar_like(x, call.real("epsilon", 1e-9F));
  return (x - mean) / spread;
}

Value lower_lp_normalization(Arguments& call) {
  const Value x = call[0];
  require_float(x.fact());
  const int64_t p = call.integer("p", 2);
  require(p == 1 || p == 2, "'p' is {}, but must be 1 or 2", p);
  const Value sum = reduce(Reduce::Kind::sum, p == 1 ? compute(Function::abs, {x}) : x * x, {call.axis(-1)});
  const Value norm = p == 1 ? sum : compute(Function::sqrt, {sum});
  const Value is_zero = compute(Function::equal, {norm, scalar_like(x, 0)});
  return x / compute(Function::where, {is_zero, scalar_like(x, 1), norm});
}

Value padded(Value x, int axis, const Extents& amounts, double filler) {
  Emitter& emitter = x.emitter();
  return emit(Pad{}, {x, scalar_like(x, filler), constant_list(emitter, amounts), constant_list(emitter, {axis})});
}

// The sum over each channel's neighbours is one of shifted views, so that it fuses with the rest.
Value lower_lrn(Arguments& call) {
  constexpr int64_t most_neighbours = 1024;
  const Value x = call[0];
  require_float(x.fact());
  require_least_rank(x.fact(), 2, "the input");
  const int64_t size = call.integer("size");
  require(size >= 1 && size <= most_neighbours, "'size' is {}, but must be from 1 to {}", size, most_neighbours);
  const Value squares = padded(x * x, 1, {(size - 1) / 2, size / 2}, 0);
  Value sum = slice(squares, 1, 0, x.shape()[1]);
  for (int64_t shift = 1; shift < size; ++shift) sum = sum + slice(squares, 1, shift, x.shape()[1] + shift);
  const Value scaled = sum * scalar_like(x, call.real("alpha", 1e-4F) / static_cast<double>(size));
  const Value base = scaled + scalar_like(x, call.real("bias", 1));
  const float beta = call.real("beta", 0.75F);
  if (beta != 0.75F) return x / compute(Function::pow, {base, scalar_like(x, beta)});
  const Value root = compute(Function::sqrt, {base});  // Nearly every model has this power, and roots are faster.
  return x / (root * compute(Function::sqrt, {root}));
}

}  // namespace

Value hardmax(Value x, int axis) {
  const bool may_be_empty = may_equal(x.shape()[axis], 0);
  const Value lanes = may_be_empty ? padded(x, axis, {0, 1}, -INFINITY) : x;
  const Value peaks = emit(ArgReduce{axis}, {lanes});
  const Value marks = emit(ScatterElements{axis},
                           {expand(zero_like(x), lanes.shape()), peaks, expand(scalar_like(x, 1), peaks.shape())});
  return may_be_empty ? slice(marks, axis, 0, x.shape()[axis]) : marks;
}

namespace {

Value float_hardmax(Value x, int axis) {
  require_float(x.fact());
  return hardmax(x, axis);
}

Value softmax(Value x, int axis) { return emit(Softmax{axis}, {x}); }

// Before opset 13, a lane spans all axes from `axis` on.
template <Value (*formula)(Value, int)>
Value along_axis(Arguments& call) {
  const Value x = call[0];
  const bool flattens = call.version() < 13;
  const int axis = call.axis(flattens ? 1 : -1);
  return flattens && axis != x.rank() - 1 ? reshape(formula(flatten(x, axis), 1), x.shape()) : formula(x, axis);
}

const Registered<Lowering> lowerings{
    {"BatchNormalization", 5, 5, Work::mixed_arithmetic, lower_batch_normalization},
    {"GroupNormalization", 3, 3, Work::arithmetic, lower_group_normalization},
    {"Hardmax", 1, 1, Work::arithmetic, along_axis<float_hardmax>},
    {"InstanceNormalization", 3, 3, Work::arithmetic, lower_instance_normalization},
    {"LayerNormalization", 2, 3, Work::mixed_arithmetic, lower_layer_normalization},
    {"LogSoftmax", 1, 1, Work::arithmetic, along_axis<log_softmax>},
    {"LpNormalization", 1, 1, Work::arithmetic, lower_lp_normalization},
    {"LRN", 1, 1, Work::arithmetic, lower_lrn},
    {"MeanVarianceNormalization", 1, 1, Work::arithmetic, lower_mean_variance_normalization},
    {"RMSNormalization", 2, 2, Work::movement, lower_rms_normalization},
    {"Softmax", 1, 1, Work::arithmetic, along_axis<softmax>},
};

}  // namespace
}  // namespace sprat
