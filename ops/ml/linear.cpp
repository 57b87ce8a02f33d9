// Linear models and support vector machines.
#include <cmath>
#include <numeric>

#include "ops/algebra/matmul.hpp"
#include "ops/core/counted.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/ml/common.hpp"
#include "ops/movement/movement.hpp"
#include "ops/pointwise/pointwise.hpp"

namespace sprat {
namespace {

Value affine(Value x, const Tensor& weights, int64_t count, const Tensor& intercepts) {
  const Value scores = times_rows(x, weights, count);
  if (!intercepts) return scores;
  require(intercepts.count() == count || intercepts.count() == 1, "there are {} intercepts for {} scores",
          intercepts.count(), count);
  return scores + constant_like(scores, intercepts);
}

Values classify(Arguments& call, Value scores, const Tensor& classes) {
  if (classes.count() == 2 && scores.shape()[1] == 1) scores = with_complement(scores, 0);
  return {best_label(scores, classes), transformed(scores, read_transform(call))};
}

Values lower_linear_classifier(Arguments& call) {
  call.ignore({"multi_class"});
  const Value x = as_rows(call[0], Element::f32);
  const Tensor classes = read_classes(call);
  const Tensor weights = required_list(call, {"coefficients"});
  const Tensor intercepts = optional_list(call, {"intercepts"});
  const bool has_one_score = intercepts ? intercepts.count() == 1 : x.shape()[1] == weights.count();
  return classify(call, affine(x, weights, has_one_score ? 1 : classes.count(), intercepts), classes);
}

Value lower_linear_regressor(Arguments& call) {
  const Tensor weights = required_list(call, {"coefficients"});
  const Tensor intercepts = optional_list(call, {"intercepts"});
  const Value scores = affine(as_rows(call[0], Element::f32), weights, call.integer("targets", 1), intercepts);
  return transformed(scores, read_transform(call));
}

// (x [rows, features], points [features, count]). As a product, near points would lose their digits.
struct SquaredDistances {
  static constexpr std::string_view name = "SquaredDistances";

  static Fact infer(Facts inputs) {
    require(may_equal(inputs[0].dim(1), inputs[1].dim(0)), "the input has {} features, but the support vectors have {}",
            inputs[0].dim(1), inputs[1].dim(0));
    return {Element::f32, {inputs[0].dim(0), inputs[1].dim(1)}};
  }

  static void reference(Tensors inputs, const Tensor& output) {
    const int64_t features = inputs[1].extents()[0];
    const int64_t count = inputs[1].extents()[1];
    for (int64_t row = 0; row < output.extents()[0]; ++row) {
      float* sums = output.data<float>() + row * count;
      std::fill_n(sums, count, 0.0F);
      for (int64_t feature = 0; feature < features; ++feature) {
        const float x = inputs[0].data<float>()[row * features + feature];
        const float* points = inputs[1].data<float>() + feature * count;
        for (int64_t i = 0; i < count; ++i) sums[i] += (x - points[i]) * (x - points[i]);
      }
    }
  }

  bool operator==(const SquaredDistances&) const = default;
};

// Between each row and each of `count` support vectors.
Value similarities(Arguments& call, Value x, int64_t count) {
  enum class Kernel : uint8_t { linear, polynomial, radial, sigmoid };
  const auto kernel = call.choice<Kernel>("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  const Tensor vectors = required_list(call, {"support_vectors"});
  require(vectors.count() % count == 0, "{} values do not make {} support vectors", vectors.count(), count);
  const Tensor parameters = optional_list(call, {"kernel_params"});
  const auto parameter = [&](int i) { return scalar_like(x, i < parameters.count() ? parameters.get<double>(i) : 0); };
  const Value gamma = parameter(0);
  if (kernel == Kernel::radial) {
    const Tensor rows = vectors.reshaped({count, vectors.count() / count});
    const Value points = constant_like(x, evaluate(Transpose{{1, 0}}, {&rows, 1}));
    return compute(Function::exp, {emit(SquaredDistances{}, {x, points}) * compute(Function::neg, {gamma})});
  }
  const Value products = times_rows(x, vectors, count);
  if (kernel == Kernel::linear) return products;
  const Value shifted = products * gamma + parameter(1);
  return kernel == Kernel::sigmoid ? compute(Function::tanh, {shifted})
                                   : compute(Function::pow, {shifted, parameter(2)});
}

// Without support vectors, the coefficients weigh the features themselves.
void ignore_kernel(Arguments& call) {
  call.ignore({"kernel_type", "kernel_params", "support_vectors", "prob_a", "prob_b"});
}

Value lower_svm_regressor(Arguments& call) {
  ignore_kernel(call);
  Value x = as_rows(call[0], Element::f32);
  if (const int64_t count = call.integer("n_supports", 0); count > 0) x = similarities(call, x, count);
  const Tensor weights = required_list(call, {"coefficients"});
  const Value scores = affine(x, weights, 1, optional_list(call, {"rho"}));
  const Transform transform = read_transform(call);
  if (!call.flag("one_class")) return transformed(scores, transform);
  const Value is_inside = compute(Function::less, {scalar_like(x, 0), scores});
  return compute(Function::where, {is_inside, scalar_like(x, 1), scalar_like(x, -1)});
}

// Calls `visitor(pair, i, j)` for the pairs of classes i < j, numbered in order.
void for_each_pair(int64_t classes, auto&& visitor) {
  for (int64_t i = 0, pair = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j) visitor(pair++, i, j);
  }
}

// Wu, Lin and Weng's second method: the p that minimizes pᵀQp. It stops where LIBSVM does, so as to give its answers.
void couple(const float* chances, int64_t classes, float* result) {
  CountedVector<double> q(classes * classes);
  for_each_pair(classes, [&](int64_t pair, int64_t i, int64_t j) {
    const double wins = std::clamp<double>(chances[pair], 1e-7, 1 - 1e-7);
    q[i * classes + i] += (1 - wins) * (1 - wins);
    q[j * classes + j] += wins * wins;
    q[i * classes + j] = q[j * classes + i] = -wins * (1 - wins);
  });
  const auto count = static_cast<double>(classes);
  CountedVector<double> p(classes, 1 / count);
  CountedVector<double> qp(classes);
  const auto times_p = [&](const double* row) { return std::inner_product(p.begin(), p.end(), row, 0.0); };
  for (int64_t sweep = 0; sweep < std::max<int64_t>(100, classes); ++sweep) {
    for (int64_t i = 0; i < classes; ++i) qp[i] = times_p(&q[i * classes]);
    const double cost = times_p(qp.data());
    if (std::ranges::none_of(qp, [&](double slope) { return std::abs(slope - cost) >= 0.005 / count; })) break;
    for (int64_t i = 0; i < classes; ++i) {
      const double step = (times_p(qp.data()) - qp[i]) / q[i * classes + i];
      p[i] += step;
      for (int64_t j = 0; j < classes; ++j) {
        qp[j] = (qp[j] + step * q[i * classes + j]) / (1 + step);
        p[j] /= 1 + step;
      }
    }
  }
  std::ranges::copy(p, result);
}

// From a column for each pair of classes to one for each class.
struct Tournament {
  int64_t classes = 2;
  // It takes the chances that a pair's first class wins, and not scores that are positive if it does.
  bool has_chances = false;

  std::string_view name() const { return has_chances ? "CouplePairs" : "CountVotes"; }
  Fact infer(Facts inputs) const { return {Element::f32, {inputs[0].dim(0), classes}}; }

  void reference(Tensors inputs, const Tensor& output) const {
    for (int64_t row = 0; row < output.extents()[0]; ++row) {
      const float* pairs = inputs[0].data<float>() + row * inputs[0].extents()[1];
      float* result = output.data<float>() + row * classes;
      if (has_chances) {
        couple(pairs, classes, result);
      } else {
        std::fill_n(result, classes, 0.0F);
        for_each_pair(classes, [&](int64_t pair, int64_t i, int64_t j) { ++result[pairs[pair] > 0 ? i : j]; });
      }
    }
  }

  bool operator==(const Tournament&) const = default;
};

Value per_pair(Arguments& call, std::string_view name, int64_t classes) {
  const Tensor values = required_list(call, {name});
  require(values.count() == classes * (classes - 1) / 2,
          "'{}' has {} values, but needs one for each pair of {} classes", name, values.count(), classes);
  return call.emitter().constant(values);
}

// Each support vector has a weight against every class but its own. A pair's score sums those of its two classes.
Value pair_scores(Arguments& call, Value x, const Extents& vectors_per_class) {
  const int64_t classes = std::ssize(vectors_per_class);
  const Value intercepts = per_pair(call, "rho", classes);
  const Tensor listed = required_list(call, {"coefficients"});
  Extents starts{0};
  for (const int64_t count : vectors_per_class) {
    require(count >= 0 && count <= listed.count(), "a class cannot have {} support vectors", count);
    starts.push_back(starts.back() + count);
  }
  const Value weights = constant_like(x, listed.reshaped({classes - 1, starts.back()}));
  const Value similar = similarities(call, x, starts.back());
  Values sums;
  for (int64_t i = 0; i < classes; ++i) {
    const auto of_class = [&](Value all) { return slice(all, 1, starts[i], starts[i + 1]); };
    sums.push_back(emit(MatMul{.transpose_b = true}, {of_class(similar), of_class(weights)}));
  }
  Extents firsts;
  Extents seconds;
  for_each_pair(classes, [&](int64_t, int64_t i, int64_t j) {
    firsts.push_back(i * (classes - 1) + j - 1);
    seconds.push_back(j * (classes - 1) + i);
  });
  const Value all = emit(Concat{.axis = 1}, sums);
  const auto columns = [&](const Extents& which) { return gather(all, constant_list(call.emitter(), which), 1); };
  return columns(firsts) + columns(seconds) + intercepts;
}

Values lower_svm_classifier(Arguments& call) {
  ignore_kernel(call);
  const Value x = as_rows(call[0], Element::f32);
  const Tensor classes = read_classes(call);
  const int64_t count = classes.count();
  const Extents vectors_per_class = call.has("vectors_per_class") ? call.integers("vectors_per_class") : Extents();
  if (vectors_per_class.empty()) {
    const Tensor weights = required_list(call, {"coefficients"});
    return classify(call, affine(x, weights, count, optional_list(call, {"rho"})), classes);
  }
  require(std::ssize(vectors_per_class) == count, "'vectors_per_class' has {} entries for {} classes",
          vectors_per_class.size(), count);
  Value scores = pair_scores(call, x, vectors_per_class);
  const Value label = best_label(emit(Tournament{count}, {scores}), classes);
  if (optional_list(call, {"prob_a"})) {
    const Value odds_against = scores * per_pair(call, "prob_a", count) + per_pair(call, "prob_b", count);
    const Value chances = compute(Function::sigmoid, {compute(Function::neg, {odds_against})});
    scores = emit(Tournament{.classes = count, .has_chances = true}, {chances});
  } else if (count == 2) {
    scores = with_complement(scores, 0);
  }
  return {label, transformed(scores, read_transform(call))};
}

const Registered<Lowering> lowerings{
    {"ai.onnx.ml.LinearClassifier", 1, 1, Work::movement, lower_linear_classifier},
    {"ai.onnx.ml.LinearRegressor", 1, 1, Work::movement, lower_linear_regressor},
    {"ai.onnx.ml.SVMClassifier", 1, 1, Work::movement, lower_svm_classifier},
    {"ai.onnx.ml.SVMRegressor", 1, 1, Work::movement, lower_svm_regressor},
};

}  // namespace
}  // namespace sprat
