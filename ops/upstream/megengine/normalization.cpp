// MegEngine's normalizations and fake quantizations.
#include "ops/named.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/shape_rules.hpp"
#include "ops/upstream/checks.hpp"
#include "ops/upstream/megengine/parameters.hpp"

namespace sprat::megengine {
namespace {

class BatchNorm {
 public:
  explicit BatchNorm(Arguments& call) : call_(call), x_(call[0]), epsilon_(call.real("epsilon", 1e-4F)) {
    const Extents reduced[] = {{0, 1}, {0}, {0, 2, 3}};
    require_floats(x_, "x");
    require_rank(x_.fact(), 4, "x");
    call.ignore({"avg_factor", "bias", "scale"});
    axes_ = reduced[call.choice("param_dim", {"DIM_11HW", "DIM_1CHW", "DIM_1C11"})];
  }

  Value parameter(int input, std::string_view name) const {
    Shape shape = x_.shape();
    for (const int64_t axis : axes_) shape[axis] = 1;
    return with_shape(call_[input], shape, text("{}, by 'param_dim',", name));
  }

  Value inverse_deviation(Value variance) const {
    return scalar_like(x_, 1) / compute(Function::sqrt, {variance + scalar_like(x_, epsilon_)});
  }

  Value mean(Value values) const { return reduce(Reduce::Kind::mean, values, axes_); }

  Value variance(Value average) const {
    const Value centred = x_ - average;
    return mean(centred * centred);
  }

  // save_mean, save_inv_variance and y.
  Values normalized(Value average, Value variance) const {
    const Value inverse = inverse_deviation(variance);
    const Value gain = parameter(1, "scale") * inverse;
    return {average, inverse, (x_ - average) * gain + parameter(2, "bias")};
  }

  // The number of elements behind each statistic.
  Dim sample_size() const {
    Dim size = 1;
    for (const int64_t axis : axes_) size = size * x_.shape()[axis];
    return size;
  }

 private:
  Arguments& call_;
  Value x_;
  float epsilon_;
  Extents axes_;
};

Values lower_batch_norm(Arguments& call) {
  const BatchNorm norm(call);
  const Value old_mean = norm.parameter(3, "running_mean");
  const Value old_variance = norm.parameter(4, "running_variance");
  if (call.choice<bool>("fwd_mode", {"TRAINING", "INFERENCE"})) {
    require(call.output_count() >= 5, "'fwd_mode' is 'INFERENCE', which gives only y, the fifth output");
    return joined({old_mean, old_variance}, norm.normalized(old_mean, old_variance));
  }
  const Dim size = norm.sample_size();
  require(may_be_size(size - 2), "each statistic has {} elements, but running statistics need at least 2", size);
  const Value mean = norm.mean(call[0]);
  const Value variance = norm.variance(mean);
  // Where the size is free, this shape lets a run refuse it.
  const Value count = with_shape(cast(call.emitter().sizes({size}), mean.element()), {min(size - 1, 1)}, "the count");
  const Value unbiased = variance * (count / (count - scalar_like(count, 1)));
  const double factor = call.real("avg_factor", 1);
  const auto blend = [&](Value old, Value now) {
    const Value kept = old * scalar_like(old, 1 - factor);
    return kept + now * scalar_like(now, factor);
  };
  return joined({blend(old_mean, mean), blend(old_variance, unbiased)}, norm.normalized(mean, variance));
}

Values lower_batch_norm_no_statistic(Arguments& call) {
  call.choice("fwd_mode", {"TRAINING"});
  const BatchNorm norm(call);
  const Value mean = norm.mean(call[0]);
  return norm.normalized(mean, norm.variance(mean));
}

// ONNX divides alpha by the window's size, and MegEngine does not.
Value lower_lrn(Arguments& call) {
  require_rank(call[0].fact(), 4, "src");
  const int64_t size = call.integer("n", 5);
  require(size % 2 == 1 && size < 1024, "'n' is {}, but must be odd, and from 1 to 1023", size);
  return apply_named("LRN", {call[0]},
                     {{"size", size},
                      {"alpha", static_cast<float>(size) * call.real("alpha", 1e-4F)},
                      {"beta", call.real("beta", 0.75F)},
                      {"bias", call.real("k", 2)}});
}

Value fake_quantize(Arguments& call, Value scale, Value zero_point) {
  return apply_own("FakeQuant", {call[0], scale, zero_point}, call.forward({"qmin", "qmax"})).front();
}

// In float64, so that a whole exponent gives an exact power.
Value lower_tqt(Arguments& call) {
  require_floats(call[1], "scale");
  const Value exponent = cast(call[1], Element::f64);
  const Value power = compute(Function::pow, {scalar_like(exponent, 2), exponent});
  return fake_quantize(call, cast(cast(power, call.stored_element(1)), call[1].element()), {});
}

const Registered<Lowering> lowerings{
    {"ai.sprat.megengine.batch_norm", 5, 5, Work::arithmetic, lower_batch_norm},
    {"ai.sprat.megengine.batch_norm_no_statistic", 3, 3, Work::arithmetic, lower_batch_norm_no_statistic},
    {"ai.sprat.megengine.fake_quant", 2, 3, Work::arithmetic,
     [](Arguments& call) { return fake_quantize(call, call[1], call[2]); }},
    {"ai.sprat.megengine.lrn", 1, 1, Work::arithmetic, lower_lrn},
    {"ai.sprat.megengine.tqt", 2, 2, Work::arithmetic, lower_tqt},
};

}  // namespace
}  // namespace sprat::megengine
