// Operators that prepare features for a model, and ZipMap, which labels its scores.
#include <cmath>

#include "ops/indexing/gather.hpp"
#include "ops/lowering.hpp"
#include "ops/ml/common.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reductions/reduce.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

Value as_floats(Value x) {
  require_number(x.fact());
  return x.element() == Element::f64 ? x : cast(x, Element::f32);
}

// One value for all features of `x`, or one for each.
Value per_feature(Value x, const Tensor& values, std::string_view what) {
  const Value constant = constant_like(x, values.count() == 1 ? values.reshaped({}) : values);
  require_broadcasts_to(constant.fact(), x.shape(), what);
  return constant;
}

Value lower_extractor(Arguments& call) {
  require_least_rank(call[0].fact(), 1, "the input");
  const Value x = call[0].rank() == 1 ? reshape(call[0], {1, call[0].shape()[0]}) : call[0];
  return gather(x, reshape(call[1], {call[1].shape().count()}), -1);
}

Value lower_binarizer(Arguments& call) {
  const Value x = as_floats(call[0]);
  return cast(compute(Function::less, {scalar_like(x, call.real("threshold", 0)), x}), call[0].element());
}

Value lower_scaler(Arguments& call) {
  Value x = as_floats(call[0]);
  if (const Tensor offset = optional_list(call, {"offset"})) x = x - per_feature(x, offset, "the offsets");
  if (const Tensor scale = optional_list(call, {"scale"})) x = x * per_feature(x, scale, "the scales");
  return cast(x, Element::f32);
}

Value lower_normalizer(Arguments& call) {
  enum class Norm : uint8_t { max, l1, l2 };
  const auto kind = call.choice<Norm>("norm", {"MAX", "L1", "L2"});
  const Value x = as_floats(call[0]);
  Value norm;
  if (kind == Norm::max) {
    norm = reduce(Reduce::Kind::max, x, {-1});
  } else if (kind == Norm::l1) {
    norm = reduce(Reduce::Kind::sum, compute(Function::abs, {x}), {-1});
  } else {
    norm = compute(Function::sqrt, {reduce(Reduce::Kind::sum, x * x, {-1})});
  }
  const Value is_zero = compute(Function::equal, {norm, scalar_like(x, 0)});
  return cast(x / compute(Function::where, {is_zero, scalar_like(x, 1), norm}), Element::f32);
}

Value lower_imputer(Arguments& call) {
  const Value x = call[0];
  require_number(x.fact());
  const float missing_float = call.real("replaced_value_float", 0);
  const Tensor missing_integer = Tensor::of<int64_t>({}, {call.integer("replaced_value_int64", 0)});
  const Value missing = is_float(x.element()) ? scalar_like(x, missing_float) : constant_like(x, missing_integer);
  const Value is_missing = is_float(x.element()) && std::isnan(missing_float) ? compute(Function::is_nan, {x})
                                                                              : compute(Function::equal, {x, missing});
  const Tensor imputed = required_list(call, {"imputed_value_floats", "imputed_value_int64s"});
  return compute(Function::where, {is_missing, per_feature(x, imputed, "the imputed values"), x});
}

// Cuts the rows short, or fills them up with zeros.
Value with_width(Value x, int64_t width) {
  require(width >= 0, "the attribute 'inputdimensions' holds {}, which is no size", width);
  if (x.shape()[1] == width) return x;
  const Value zeros = emit(Expand{}, {scalar_like(x, 0), x.emitter().sizes({x.shape()[0], width})});
  return slice(emit(Concat{.axis = 1}, {x, zeros}), 1, 0, width);
}

Value lower_vectorizer(Arguments& call) {
  const Extents widths = call.integers("inputdimensions");
  require(widths.size() == call.inputs().size(), "there are {} inputs, but {} 'inputdimensions'", call.inputs().size(),
          widths.size());
  Values parts;
  for (size_t i = 0; i < widths.size(); ++i) parts.push_back(with_width(as_rows(call[i], Element::f32), widths[i]));
  return emit(Concat{.axis = 1}, parts);
}

Value lower_zip_map(Arguments& call) {
  const Tensor classes = read_classes(call);
  const auto rule = [classes](Facts inputs) {
    require(may_equal(inputs[0].dim(1), classes.count()), "there are {} scores for {} classes", inputs[0].dim(1),
            classes.count());
    return Fact{Element::sequence, {}};
  };
  return emit_procedure("ZipMap", {as_rows(call[0], Element::f32)}, rule, [classes](Tensors inputs) {
    const auto scores = std::make_shared<Tensor>(inputs[0].owned());
    std::vector<Tensor> maps;
    for (int64_t at = 0; at < scores->count(); at += classes.count()) {
      const Tensor row(Element::f32, classes.extents(), {scores, scores->bytes() + at * sizeof(float)});
      maps.push_back(Tensor::container(Element::map, {classes, row}));
    }
    return Tensor::container(Element::sequence, std::move(maps));
  });
}

const Registered<Lowering> lowerings{
    {"ai.onnx.ml.ArrayFeatureExtractor", 2, 2, Work::movement, lower_extractor},
    {"ai.onnx.ml.Binarizer", 1, 1, Work::movement, lower_binarizer},
    {"ai.onnx.ml.FeatureVectorizer", 1, Lowering::variadic, Work::movement, lower_vectorizer},
    {"ai.onnx.ml.Imputer", 1, 1, Work::movement, lower_imputer},
    {"ai.onnx.ml.Normalizer", 1, 1, Work::movement, lower_normalizer},
    {"ai.onnx.ml.Scaler", 1, 1, Work::movement, lower_scaler},
    {"ai.onnx.ml.ZipMap", 1, 1, Work::movement, lower_zip_map},
};

}  // namespace
}  // namespace sprat
