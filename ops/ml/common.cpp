// Attributes, rows of features, and the last steps of classifiers and regressors.
#include "ops/ml/common.hpp"

#include <numbers>

#include "ops/algebra/matmul.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reductions/normalize.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

Tensor read_list(Arguments& call, std::string_view name) {
  if (name.ends_with("strings")) {
    std::vector<std::string> strings = call.strings(name);
    const Extents extents{std::ssize(strings)};
    return Tensor::strings(extents, std::move(strings));
  }
  if (name.ends_with("int64s") || name.ends_with("_ints")) return Tensor::list(call.integers(name));
  if (name.ends_with("tensor")) {
    const Tensor tensor = call.tensor(name, {});
    return tensor.reshaped({tensor.count()});
  }
  const std::vector<float> floats = call.reals(name);
  return Tensor::of({std::ssize(floats)}, floats);
}

// Scores of zero stay zero, and the others share the whole.
Value softmax_of_nonzeros(Value scores) {
  const Value zero = scalar_like(scores, 0);
  const Value is_zero = compute(Function::equal, {scores, zero});
  const Value left_out = scalar_like(scores, -std::numeric_limits<double>::infinity());
  const Value shares = emit(Softmax{.axis = 1}, {compute(Function::where, {is_zero, left_out, scores})});
  return compute(Function::where, {is_zero, zero, shares});
}

// √2 erf⁻¹(2p - 1), by Winitzki's approximation, on which ONNX's reference and ONNX Runtime agree.
Value probit(Value p) {
  constexpr double a = 0.147;
  const auto number = [&](double value) { return scalar_like(p, value); };
  const Value log = compute(Function::log, {number(4) * p * (number(1) - p)});
  const Value v = number(2 / (std::numbers::pi * a)) + log * number(0.5);
  const Value square = compute(Function::sqrt, {v * v - log / number(a)}) - v;
  const Value magnitude = compute(Function::sqrt, {number(2) * compute(Function::abs, {square})});
  return compute(Function::sign, {p - number(0.5)}) * magnitude;
}

}  // namespace

Tensor optional_list(Arguments& call, std::initializer_list<std::string_view> names) {
  Tensor found;
  for (const std::string_view name : names) {
    const Tensor list = call.has(name) ? read_list(call, name) : Tensor();
    if (list.count() <= 0) continue;
    require(!found, "the attribute '{}' is given beside another that takes its place", name);
    found = list;
  }
  return found;
}

Tensor required_list(Arguments& call, std::initializer_list<std::string_view> names) {
  Tensor list = optional_list(call, names);
  require(static_cast<bool>(list), "the attribute '{}'{} is missing or empty", *names.begin(),
          names.size() > 1 ? ", or one like it of another type," : "");
  return list;
}

Value constant_like(Value like, const Tensor& values) { return cast(like.emitter().constant(values), like.element()); }

Value as_rows(Value x, Element element) {
  require_number(x.fact());
  require(x.rank() == 1 || x.rank() == 2, "the input must be [C] or [N, C], not {}", x.fact());
  return cast(x.rank() == 1 ? reshape(x, {1, x.shape()[0]}) : x, element);
}

Value times_rows(Value x, const Tensor& weights, int64_t count) {
  require(count > 0 && weights.count() % count == 0, "{} weights do not make {} rows", weights.count(), count);
  return emit(MatMul{.transpose_b = true}, {x, constant_like(x, weights.reshaped({count, weights.count() / count}))});
}

Transform read_transform(Arguments& call) {
  return call.choice<Transform>("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

Value transformed(Value scores, Transform transform) {
  switch (transform) {
    case Transform::softmax:
      return emit(Softmax{.axis = 1}, {scores});
    case Transform::logistic:
      return compute(Function::sigmoid, {scores});
    case Transform::softmax_zero:
      return softmax_of_nonzeros(scores);
    case Transform::probit:
      return probit(scores);
    default:
      return scores;
  }
}

Tensor read_classes(Arguments& call) {
  return required_list(call, {"classlabels_strings", "classlabels_int64s", "classlabels_ints"});
}

Value best_label(Value scores, const Tensor& classes) {
  require(scores.shape()[1] == classes.count(), "there are {} scores for {} classes", scores.shape()[1],
          classes.count());
  return gather(scores.emitter().constant(classes), emit(ArgReduce{.axis = 1, .keep_axis = false}, {scores}), 0);
}

Value with_complement(Value scores, double sum) {
  return emit(Concat{.axis = 1}, {scalar_like(scores, sum) - scores, scores});
}

}  // namespace sprat
