// Typed calls for ONNX's common operators. Parameters have ONNX's names and defaults; `node` reaches all the others.
#pragma once

#include <sprat/ops/parameters.hpp>

namespace sprat {
inline namespace v1 {

// Elementwise, with NumPy's broadcasting

inline Value operator+(const Operand& a, const Operand& b) { return node("Add", {a, b}); }
inline Value operator-(const Operand& a, const Operand& b) { return node("Sub", {a, b}); }
inline Value operator*(const Operand& a, const Operand& b) { return node("Mul", {a, b}); }
inline Value operator/(const Operand& a, const Operand& b) { return node("Div", {a, b}); }
inline Value operator-(const Value& x) { return node("Neg", {x}); }
inline Value& operator+=(Value& a, const Operand& b) { return a = a + b; }
inline Value& operator-=(Value& a, const Operand& b) { return a = a - b; }
inline Value& operator*=(Value& a, const Operand& b) { return a = a * b; }
inline Value& operator/=(Value& a, const Operand& b) { return a = a / b; }

inline Value operator<(const Operand& a, const Operand& b) { return node("Less", {a, b}); }
inline Value operator>(const Operand& a, const Operand& b) { return node("Greater", {a, b}); }
inline Value operator<=(const Operand& a, const Operand& b) { return node("LessOrEqual", {a, b}); }
inline Value operator>=(const Operand& a, const Operand& b) { return node("GreaterOrEqual", {a, b}); }
inline Value equal(const Operand& a, const Operand& b) { return node("Equal", {a, b}); }
inline Value logical_and(const Value& a, const Value& b) { return node("And", {a, b}); }
inline Value logical_or(const Value& a, const Value& b) { return node("Or", {a, b}); }
inline Value logical_not(const Value& x) { return node("Not", {x}); }
inline Value where(const Value& condition, const Operand& a, const Operand& b) {
  return node("Where", {condition, a, b});
}

inline Value pow(const Operand& base, const Operand& exponent) { return node("Pow", {base, exponent}); }
inline Value minimum(const Operand& a, const Operand& b) { return node("Min", {a, b}); }
inline Value maximum(const Operand& a, const Operand& b) { return node("Max", {a, b}); }
// Either bound may be {}.
inline Value clip(const Value& x, const Operand& low, const Operand& high) { return node("Clip", {x, low, high}); }
inline Value abs(const Value& x) { return node("Abs", {x}); }
inline Value exp(const Value& x) { return node("Exp", {x}); }
inline Value log(const Value& x) { return node("Log", {x}); }
inline Value sqrt(const Value& x) { return node("Sqrt", {x}); }
inline Value sin(const Value& x) { return node("Sin", {x}); }
inline Value cos(const Value& x) { return node("Cos", {x}); }
inline Value erf(const Value& x) { return node("Erf", {x}); }
inline Value floor(const Value& x) { return node("Floor", {x}); }
inline Value ceil(const Value& x) { return node("Ceil", {x}); }
// Halves go to the even neighbour.
inline Value round(const Value& x) { return node("Round", {x}); }
inline Value cast(const Value& x, Element to) { return node("Cast", {x}, {{"to", to}}); }

// Activations

inline Value relu(const Value& x) { return node("Relu", {x}); }
inline Value leaky_relu(const Value& x, float alpha = 0.01F) { return node("LeakyRelu", {x}, {{"alpha", alpha}}); }
inline Value prelu(const Value& x, const Operand& slope) { return node("PRelu", {x, slope}); }
inline Value elu(const Value& x, float alpha = 1) { return node("Elu", {x}, {{"alpha", alpha}}); }
inline Value sigmoid(const Value& x) { return node("Sigmoid", {x}); }
inline Value tanh(const Value& x) { return node("Tanh", {x}); }
inline Value softplus(const Value& x) { return node("Softplus", {x}); }
inline Value silu(const Value& x) { return x * sigmoid(x); }
inline Value mish(const Value& x) { return node("Mish", {x}); }
inline Value hard_swish(const Value& x) { return node("HardSwish", {x}); }
inline Value hard_sigmoid(const Value& x, float alpha = 0.2F, float beta = 0.5F) {
  return node("HardSigmoid", {x}, {{"alpha", alpha}, {"beta", beta}});
}
SPRAT_SPELLED_ENUM(Approximation, none, tanh)
inline Value gelu(const Value& x, Approximation approximate = Approximation::none) {
  return node("Gelu", {x}, {detail::attribute_of("approximate", approximate)});
}
inline Value softmax(const Value& x, int64_t axis = -1) { return node("Softmax", {x}, {{"axis", axis}}); }
inline Value log_softmax(const Value& x, int64_t axis = -1) { return node("LogSoftmax", {x}, {{"axis", axis}}); }

// Convolutions and pools, on [N, C, spatial axes...]. An empty list is the default for any number of axes.

SPRAT_SPELLED_ENUM(AutoPad, NOTSET, SAME_UPPER, SAME_LOWER, VALID)  // NOLINT(readability-identifier-naming)

struct ConvParams {
  Ints strides{};
  Ints pads{};  // All the begins, then all the ends.
  Ints dilations{};
  AutoPad auto_pad = AutoPad::NOTSET;
  int64_t group = 1;
  Ints output_padding{};  // Only for conv_transpose.
  Ints output_shape{};    // Only for conv_transpose.
  SPRAT_ATTRIBUTES(strides, pads, dilations, auto_pad, group, output_padding, output_shape)
};

// `w` is [M, C / group, kernel...].
inline Value conv(const Value& x, const Value& w, const Value& bias, const ConvParams& params = {}) {
  return node("Conv", {x, w, bias}, detail::changed(params));
}
inline Value conv(const Value& x, const Value& w, const ConvParams& params = {}) { return conv(x, w, Value(), params); }
// `w` is [C, M / group, kernel...].
inline Value conv_transpose(const Value& x, const Value& w, const Value& bias, const ConvParams& params = {}) {
  return node("ConvTranspose", {x, w, bias}, detail::changed(params));
}
inline Value conv_transpose(const Value& x, const Value& w, const ConvParams& params = {}) {
  return conv_transpose(x, w, Value(), params);
}

struct PoolParams {
  Ints kernel_shape{};  // Required.
  Ints strides{};
  Ints pads{};  // All the begins, then all the ends.
  Ints dilations{};
  AutoPad auto_pad = AutoPad::NOTSET;
  bool ceil_mode = false;          // Not for gradients.
  bool count_include_pad = false;  // Only for averages.
  int64_t p = 2;                   // Only for Lp norms.
  float pad_value = 0;             // Only for im2col.
  SPRAT_ATTRIBUTES(kernel_shape, strides, pads, dilations, auto_pad, ceil_mode, count_include_pad, p, pad_value)
};

inline Value max_pool(const Value& x, const PoolParams& params) {
  return node("MaxPool", {x}, detail::changed(params));
}
inline Value average_pool(const Value& x, const PoolParams& params) {
  return node("AveragePool", {x}, detail::changed(params));
}
inline Value lp_pool(const Value& x, const PoolParams& params) { return node("LpPool", {x}, detail::changed(params)); }
inline Value global_max_pool(const Value& x) { return node("GlobalMaxPool", {x}); }
inline Value global_average_pool(const Value& x) { return node("GlobalAveragePool", {x}); }

SPRAT_SPELLED_ENUM(PoolMode, max, avg)
SPRAT_SPELLED_ENUM(RoiCoordinates, half_pixel, output_half_pixel)

struct RoiAlignParams {
  int64_t output_height = 1;
  int64_t output_width = 1;
  float spatial_scale = 1;
  int64_t sampling_ratio = 0;
  PoolMode mode = PoolMode::avg;
  RoiCoordinates coordinate_transformation_mode = RoiCoordinates::half_pixel;
  SPRAT_ATTRIBUTES(output_height, output_width, spatial_scale, sampling_ratio, mode, coordinate_transformation_mode)
};

inline Value roi_align(const Value& x, const Value& rois, const Integers& batch_indices, const RoiAlignParams& params) {
  return node("RoiAlign", {x, rois, batch_indices}, detail::changed(params));
}

// Products

inline Value matmul(const Value& a, const Value& b) { return node("MatMul", {a, b}); }

struct GemmParams {
  bool transA = false;  // NOLINT(readability-identifier-naming)
  bool transB = false;  // NOLINT(readability-identifier-naming)
  float alpha = 1;
  float beta = 1;
  SPRAT_ATTRIBUTES(transA, transB, alpha, beta)
};

// alpha * a * b + beta * c
inline Value gemm(const Value& a, const Value& b, const Value& c = {}, const GemmParams& params = {}) {
  return node("Gemm", {a, b, c}, detail::changed(params));
}
inline Value einsum(const std::string& equation, const std::vector<Value>& inputs) {
  return node("Einsum", {inputs.begin(), inputs.end()}, {{"equation", equation}});
}

// Normalizations

struct NormParams {
  float epsilon = 1e-5F;
  int64_t axis = -1;  // The first that is normalized. Only for layer_norm and rms_norm.
  SPRAT_ATTRIBUTES(epsilon, axis)
};

inline Value batch_norm(const Value& x, const Value& scale, const Value& bias, const Value& mean, const Value& variance,
                        const NormParams& params = {}) {
  return node("BatchNormalization", {x, scale, bias, mean, variance}, detail::changed(params));
}
inline Value instance_norm(const Value& x, const Value& scale, const Value& bias, const NormParams& params = {}) {
  return node("InstanceNormalization", {x, scale, bias}, detail::changed(params));
}
inline Value group_norm(const Value& x, const Value& scale, const Value& bias, int64_t groups,
                        const NormParams& params = {}) {
  return node("GroupNormalization", {x, scale, bias}, detail::changed(params, {{"num_groups", groups}}));
}
inline Value layer_norm(const Value& x, const Value& scale, const Value& bias = {}, const NormParams& params = {}) {
  return node("LayerNormalization", {x, scale, bias}, detail::changed(params));
}
// It needs opset 23.
inline Value rms_norm(const Value& x, const Value& scale, const NormParams& params = {}) {
  return node("RMSNormalization", {x, scale}, detail::changed(params));
}

// Reductions. Without axes, they take all.

struct ReduceParams {
  bool keepdims = true;
  SPRAT_ATTRIBUTES(keepdims)
};

inline Value reduce_sum(const Value& x, const Integers& axes = {}, const ReduceParams& params = {}) {
  return node("ReduceSum", {x, axes}, detail::changed(params));
}
inline Value reduce_mean(const Value& x, const Integers& axes = {}, const ReduceParams& params = {}) {
  return node("ReduceMean", {x, axes}, detail::changed(params));
}
inline Value reduce_max(const Value& x, const Integers& axes = {}, const ReduceParams& params = {}) {
  return node("ReduceMax", {x, axes}, detail::changed(params));
}
inline Value reduce_min(const Value& x, const Integers& axes = {}, const ReduceParams& params = {}) {
  return node("ReduceMin", {x, axes}, detail::changed(params));
}
inline Value reduce_prod(const Value& x, const Integers& axes = {}, const ReduceParams& params = {}) {
  return node("ReduceProd", {x, axes}, detail::changed(params));
}
inline Value reduce_l2(const Value& x, const Integers& axes = {}, const ReduceParams& params = {}) {
  return node("ReduceL2", {x, axes}, detail::changed(params));
}
inline Value arg_max(const Value& x, int64_t axis, const ReduceParams& params = {}) {
  return node("ArgMax", {x}, detail::changed(params, {{"axis", axis}}));
}
inline Value arg_min(const Value& x, int64_t axis, const ReduceParams& params = {}) {
  return node("ArgMin", {x}, detail::changed(params, {{"axis", axis}}));
}

struct Selected {
  Value values, indices;
};

// The `k` largest along an axis, in falling order.
inline Selected top_k(const Value& x, int64_t k, int64_t axis = -1) {
  return detail::node_giving<Selected>("TopK", {x, Integers{k}}, {{"axis", axis}});
}

// Shapes and movement

// An int64 vector.
inline Value shape_of(const Value& x) { return node("Shape", {x}); }
// A size of 0 keeps that of `x`, and one of -1 takes what is left.
inline Value reshape(const Value& x, const Integers& shape) { return node("Reshape", {x, shape}); }
// To a matrix, whose columns begin at `axis`.
inline Value flatten(const Value& x, int64_t axis = 1) { return node("Flatten", {x}, {{"axis", axis}}); }
inline Value squeeze(const Value& x, const Integers& axes = {}) { return node("Squeeze", {x, axes}); }
inline Value unsqueeze(const Value& x, const Integers& axes) { return node("Unsqueeze", {x, axes}); }
inline Value transpose(const Value& x) { return node("Transpose", {x}); }
inline Value transpose(const Value& x, const Ints& perm) { return node("Transpose", {x}, {{"perm", perm}}); }
inline Value expand(const Value& x, const Integers& shape) { return node("Expand", {x, shape}); }
inline Value tile(const Value& x, const Integers& repeats) { return node("Tile", {x, repeats}); }
inline Value concat(const std::vector<Value>& parts, int64_t axis) {
  return node("Concat", {parts.begin(), parts.end()}, {{"axis", axis}});
}
inline std::vector<Value> split(const Value& x, const Ints& sizes, int64_t axis) {
  return add_node({"Split", {x, Integers(sizes)}, {{"axis", axis}}, sizes.size()});
}
inline Value slice(const Value& x, const Integers& starts, const Integers& ends, const Integers& axes = {},
                   const Integers& steps = {}) {
  return node("Slice", {x, starts, ends, axes, steps});
}
// An index that is not in a list drops the axis.
inline Value gather(const Value& x, const Integers& indices, int64_t axis = 0) {
  return node("Gather", {x, indices}, {{"axis", axis}});
}

SPRAT_SPELLED_ENUM(PadMode, constant, reflect, edge, wrap)

// `pads` has the begins of all axes, then all their ends.
inline Value pad(const Value& x, const Integers& pads, PadMode mode = PadMode::constant, const Operand& value = {}) {
  return node("Pad", {x, pads, value}, {detail::attribute_of("mode", mode)});
}

SPRAT_SPELLED_ENUM(Interpolation, nearest, linear, cubic)
SPRAT_SPELLED_ENUM(Coordinates, half_pixel, half_pixel_symmetric, pytorch_half_pixel, align_corners, asymmetric)
SPRAT_SPELLED_ENUM(Rounding, round_prefer_floor, round_prefer_ceil, floor, ceil)

struct ResizeParams {
  Ints axes{};  // Those that the sizes or scales are for. Empty means all.
  Interpolation mode = Interpolation::nearest;
  Coordinates coordinate_transformation_mode = Coordinates::half_pixel;
  Rounding nearest_mode = Rounding::round_prefer_floor;
  float cubic_coeff_a = -0.75F;
  bool antialias = false;
  SPRAT_ATTRIBUTES(axes, mode, coordinate_transformation_mode, nearest_mode, cubic_coeff_a, antialias)
};

inline Value resize(const Value& x, const Integers& sizes, const ResizeParams& params = {}) {
  return node("Resize", {x, {}, {}, sizes}, detail::changed(params));
}
inline Value resize_by(const Value& x, const Reals& scales, const ResizeParams& params = {}) {
  const Value factors = x.builder().constant(scales, {static_cast<int64_t>(scales.size())});
  return node("Resize", {x, {}, factors}, detail::changed(params));
}

// Quantization. `axis` is that of a scale that is a vector.

inline Value quantize_linear(const Value& x, const Operand& scale, const Value& zero_point = {}, int64_t axis = 1) {
  return node("QuantizeLinear", {x, scale, zero_point}, {{"axis", axis}});
}
inline Value dequantize_linear(const Value& x, const Value& scale, const Value& zero_point = {}, int64_t axis = 1) {
  return node("DequantizeLinear", {x, scale, zero_point}, {{"axis", axis}});
}

}  // namespace v1
}  // namespace sprat
