// MegEngine's data types: the scales that a node gives its integers, and the way from a product's sums to its output.
#pragma once

#include "ops/lowering.hpp"

namespace sprat::megengine {

// Without a scale, integers are plain.
struct Quantization {
  std::optional<float> scale;
  int64_t zero_point = 0;
};

Quantization read_src_quantization(Arguments& call);

// Whether the operator is one of the v0 and v1 forms.
enum class DataType : uint8_t { absent, declared };
// Reads 'data_type', and checks that src has such a type. Returns the output's, if that follows.
std::optional<Element> read_data_type(Arguments& call);

// The types of an operator that multiplies src, its first input, by a filter, its second.
class ProductTypes {
 public:
  ProductTypes(Arguments& call, DataType data_type);

  bool is_integer() const { return !is_float(stored_); }
  const Quantization& src() const { return src_; }
  const Quantization& filter() const { return filter_; }

  // No sum of this many products of the integers is rounded in float32.
  int64_t exact_terms() const;
  // float16 as float32, and any other type as it is.
  Value widened(Value x) const;
  // Adds the bias, which may be null, applies 'nonlineMode', and gives the output's type.
  // Sums of integers may come as int32 or as float32.
  Value activated(Arguments& call, Value sums, Value bias) const;
  // Gives the output's type.
  Value stored(Value sums) const { return converted(scaled(whole(sums))); }

 private:
  void read_output(Arguments& call, std::optional<Element> declared);
  void check_bias(Arguments& call, Value bias) const;
  void check_sum_scale(std::string_view name, std::optional<float> scale) const;
  bool gives_sums() const { return output_ == Element::i32 || output_ == Element::i16; }
  float sum_scale() const { return src_.scale.value_or(1) * filter_.scale.value_or(1); }
  Value whole(Value sums) const;
  Value scaled(Value sums) const;
  Value converted(Value y) const;

  Element stored_;
  Quantization src_;
  Quantization filter_;
  Element output_;
  Quantization out_;
};

}  // namespace sprat::megengine
