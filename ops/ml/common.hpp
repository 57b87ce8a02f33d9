// What the operators of ai.onnx.ml share. A row of their input is one sample, and its columns are features.
#pragma once

#include "ops/lowering.hpp"

namespace sprat {

// Whichever of these attributes is given and not empty, as a vector. The end of a name tells its type: "strings",
// "int64s" or "ints", "tensor", and otherwise floats.
Tensor optional_list(Arguments& call, std::initializer_list<std::string_view> names);
Tensor required_list(Arguments& call, std::initializer_list<std::string_view> names);
// A constant of the same element type as `like`.
Value constant_like(Value like, const Tensor& values);

// A matrix of this type. A vector is one row.
Value as_rows(Value x, Element element);
// Each row of `x` times each of the `count` rows that `weights` lists one after another.
Value times_rows(Value x, const Tensor& weights, int64_t count);

// What is done to a model's raw scores, in the order that TreeEnsemble numbers them.
enum class Transform : uint8_t { none, softmax, logistic, softmax_zero, probit };

Transform read_transform(Arguments& call);
Value transformed(Value scores, Transform transform);

// The labels of a classifier.
Tensor read_classes(Arguments& call);
// Of the first highest score in each row.
Value best_label(Value scores, const Tensor& classes);
// Two classes' scores from those of the second: they add up to `sum`.
Value with_complement(Value scores, double sum);

}  // namespace sprat
