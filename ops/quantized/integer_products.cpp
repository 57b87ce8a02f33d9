// Products of quantized tensors: exact sums of integers, and then perhaps a scale and a Quantize.
#include "ops/quantized/integer_products.hpp"

#include <algorithm>
#include <array>

#include "ops/algebra/matmul.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/quantized/quantize.hpp"
#include "ops/shape_rules.hpp"
#include "ops/windows/conv.hpp"

namespace sprat {

Fact IntegerSums::infer(Facts inputs) const { return {Element::i32, product.infer(inputs).value().shape}; }

void IntegerSums::reference(Tensors inputs, const Tensor& output) const {
  const auto as = [](Element element, const Tensor& x) { return evaluate(Cast{element}, {&x, 1}); };
  const Tensor sums =
      as(Element::i64, evaluate(product, std::array{as(Element::f64, inputs[0]), as(Element::f64, inputs[1])}));
  Cast{Element::i32}.reference({&sums, 1}, output);
}

namespace {

// The tensor less its zero point, which is null or broadcasts.
Value centred(Value x, Value zero) {
  require(x.element() == Element::u8 || x.element() == Element::i8 || is_small_float(x.element()),
          "a factor is {}, but must be of 8 bits", x.element());
  if (!zero) return dequantize(x, {}, {});
  require(zero.element() == x.element(), "a factor is {}, but its zero point is {}", x.element(), zero.element());
  const Value one = x.emitter().constant(Tensor::scalar(Element::f32, 1));
  return dequantize(x, emit(Expand{}, {one, x.emitter().sizes(zero.shape())}), zero);
}

// Parameters for each row, or each column, of the matrices.
Value by_row(Value numbers) { return numbers && numbers.rank() > 1 ? numbers : along_axis(numbers, 0, 2); }
Value by_column(Value numbers) { return numbers && numbers.rank() > 1 ? numbers : along_axis(numbers, 1, 2); }

// A vector is a matrix of one row on the left, and of one column on the right.
Value matrix_sums(Value a, Value a_zero, Value b, Value b_zero) {
  require_least_rank(a.fact(), 1, "the first factor");
  require_least_rank(b.fact(), 1, "the second factor");
  const Values factors{centred(a.rank() == 1 ? flatten(a, 0) : a, by_row(a_zero)),
                       centred(b.rank() == 1 ? flatten(b, 1) : b, by_column(b_zero))};
  const bool has_floats = is_small_float(a.element()) || is_small_float(b.element());
  return has_floats ? emit(MatMul{}, factors) : emit(IntegerSums{MatMul{}}, factors);
}

// Drops the axes that `matrix_sums` gave to vectors.
Value without_vector_axes(Value product, Value a, Value b) {
  Shape shape = between(product.shape(), 0, product.rank() - 2);
  if (a.rank() > 1) shape.push_back(product.fact().dim(-2));
  if (b.rank() > 1) shape.push_back(product.fact().dim(-1));
  return reshape(product, shape);
}

Value conv_sums(Arguments& call, Value x, Value x_zero, Value weights, Value weights_zero) {
  const Conv conv{read_conv_window(call, weights), call.integer("group", 1)};
  const Values factors{centred(x, single(x_zero)), centred(weights, along_axis(weights_zero, 0, weights.rank()))};
  // Short sums can use any kernel, such as the depthwise one.
  const Dim terms = between(weights.shape(), std::min(1, weights.rank()), weights.rank()).count();
  if (terms.is_known() && terms.value() <= IntegerSums::exact_terms) return cast(emit(conv, factors), Element::i32);
  return emit(IntegerSums{conv}, factors);
}

Value floats(Value x) { return cast(x, Element::f32); }

// `scale` is that of the sums, and the output's parameters are the inputs from `first` on.
Value requantized(Arguments& call, Value sums, Value scale, size_t first, Element fallback) {
  return quantize_whole(sums * (scale / floats(single(call[first]))), {}, call[first + 1], fallback);
}

Value lower_matmul_integer(Arguments& call) {
  return without_vector_axes(matrix_sums(call[0], call[2], call[1], call[3]), call[0], call[1]);
}

Value lower_qlinear_matmul(Arguments& call) {
  const Value sums = floats(matrix_sums(call[0], call[2], call[3], call[5]));
  const Value scale = floats(by_row(call[1])) * floats(by_column(call[4]));
  return without_vector_axes(requantized(call, sums, scale, 6, call[0].element()), call[0], call[3]);
}

Value lower_qlinear_conv(Arguments& call) {
  Value sums = floats(conv_sums(call, call[0], call[2], call[3], call[5]));
  if (call[8]) sums = sums + per_channel(floats(call[8]), sums, "the bias");
  const Value scale = floats(single(call[1])) * floats(along_axis(call[4], 1, sums.rank()));
  return requantized(call, sums, scale, 6, call[0].element());
}

Value lower_qgemm(Arguments& call) {
  const auto matrix = [&](size_t input, std::string_view flag) {
    require_rank(needed(call, input).fact(), 2, "each factor");
    return call.flag(flag) ? transpose(call[input], {1, 0}) : call[input];
  };
  Value sums = floats(matrix_sums(matrix(0, "transA"), call[2], matrix(3, "transB"), call[5]));
  if (call[6]) {
    require_broadcasts_to(call[6].fact(), sums.shape(), "C");
    sums = sums + floats(call[6]);
  }
  const Value alpha = scalar_like(sums, call.real("alpha", 1));
  const Value scale = alpha * floats(single(call[1])) * floats(by_column(needed(call, 4)));
  return call[7] ? requantized(call, sums, scale, 7, call[0].element()) : sums * scale;
}

// `a` and `b` are each a tensor, its scale and its zero point.
Value float_product(const Values& a, const Values& b, Value bias) {
  const Value sums = floats(matrix_sums(a[0], a[2], b[0], b[2]));
  const Value product = sums * (floats(by_row(a[1])) * floats(by_column(b[1])));
  return narrowed(without_vector_axes(bias ? product + floats(bias) : product, a[0], b[0]), b[1].element());
}

const Registered<Lowering> lowerings{
    {"ConvInteger", 2, 4, Work::movement,
     [](Arguments& call) { return conv_sums(call, call[0], call[2], call[1], call[3]); }},
    {"MatMulInteger", 2, 4, Work::movement, lower_matmul_integer},
    {"QLinearConv", 8, 9, Work::movement, lower_qlinear_conv},
    {"QLinearMatMul", 8, 8, Work::movement, lower_qlinear_matmul},
    {"com.microsoft.DynamicQuantizeMatMul", 3, 5, Work::movement,
     [](Arguments& call) {
       return float_product(quantize_dynamically(call[0]), {call[1], call[2], call[3]}, call[4]);
     }},
    {"com.microsoft.MatMulIntegerToFloat", 4, 7, Work::movement,
     [](Arguments& call) { return float_product({call[0], call[2], call[4]}, {call[1], call[3], call[5]}, call[6]); }},
    {"com.microsoft.QGemm", 2, 9, Work::movement, lower_qgemm},
};

}  // namespace
}  // namespace sprat
