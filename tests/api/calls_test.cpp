// The typed calls of ONNX's operators and of sprat's own. Each input holds 1, 2, 3 and so on.
#include "tests/api/typed_calls.hpp"

namespace sprat::test {
namespace {

void elementwise_calls(Trial& t) {
  const Value x = t({2});
  const Value signs = 2 * x - 3;
  const auto gives = [&](const Value& value, const Floats& values) {
    t.expect(cast(value, Element::f32), "float32[2]", values);
  };
  Value y = x;
  gives((((y += 1) *= x) -= 4) /= 2, {-1, 1});
  gives(logical_and(x <= 1, x >= 1), {1, 0});
  gives(logical_or(x < 1, logical_not(equal(x, 1))), {0, 1});
  gives(pow(x, 3), {1, 8});
  gives(minimum(x, 1.5) + maximum(x, 1.25), {2.25, 3.5});
  gives(clip(x, {}, 1.5), {1, 1.5});
  gives(abs(signs), {1, 1});
  gives(exp(x), {2.71828, 7.38906});
  gives(log(x), {0, 0.69315});
  gives(sqrt(x), {1, 1.41421});
  gives(sin(x), {0.84147, 0.90930});
  gives(cos(x), {0.54030, -0.41615});
  gives(erf(x), {0.84270, 0.99532});
  gives(floor(x + 0.5) + 10 * ceil(x + 0.5) + 100 * round(x + 0.5), {221, 232});
  gives(relu(signs), {0, 1});
  gives(leaky_relu(signs, 0.5), {-0.5, 1});
  gives(prelu(signs, 0.25), {-0.25, 1});
  gives(elu(signs, 2), {-1.26424, 1});
  gives(sigmoid(signs), {0.26894, 0.73106});
  gives(tanh(signs), {-0.76159, 0.76159});
  gives(softplus(signs), {0.31326, 1.31326});
  gives(silu(signs), {-0.26894, 0.73106});
  gives(mish(signs), {-0.30340, 0.86510});
  gives(hard_swish(signs), {-0.33333, 0.66667});
  gives(hard_sigmoid(signs), {0.3, 0.7});
  gives(gelu(signs), {-0.15866, 0.84134});
  gives(gelu(signs, Approximation::tanh), {-0.15881, 0.84119});
  gives(softmax(x), {0.26894, 0.73106});
  gives(log_softmax(x), {-1.31326, -0.31326});
  gives(dequantize_linear(quantize_linear(x, 0.75), t.graph.constant(Floats{2}, {})), {2, 6});
}

void layer_calls(Trial& t) {
  const Value x = t({1, 1, 4, 4});
  const Value w = t({2, 1, 2, 2});
  const Value two = t({2});
  t.expect(conv(x, w, two, {.strides = {2, 2}, .pads = {0, 0, 2, 0}}), "float32[1, 2, 3, 2]", {45});
  t.expect(conv(x, w, {.dilations = {2, 2}}), "float32[1, 2, 2, 2]", {29});
  t.expect(conv_transpose(t({1, 2, 2, 2}), w, {.strides = {2, 2}, .output_padding = {1, 0}}), "float32[1, 1, 5, 4]",
           {26});
  t.expect(max_pool(x, {.kernel_shape = {3, 3}, .strides = {2, 2}, .ceil_mode = true}), "float32[1, 1, 2, 2]", {7});
  t.expect(average_pool(x, {.kernel_shape = {2, 2}, .auto_pad = AutoPad::SAME_LOWER, .count_include_pad = true}),
           "float32[1, 1, 4, 4]", {0.25});
  t.expect(lp_pool(x, {.kernel_shape = {2, 2}, .p = 1}), "float32[1, 1, 3, 3]", {14});
  t.expect(global_max_pool(x) + global_average_pool(x), "float32[1, 1, 1, 1]", {10.6875});
  t.expect(roi_align(x, t.graph.constant(Floats{0, 0, 2, 1}, {1, 4}), {0}, {.output_width = 2}), "float32[1, 1, 1, 2]",
           {1, 2});

  const Value m = t({2, 2});
  t.expect(matmul(m, m), "float32[2, 2]", {7, 10, 15, 22});
  t.expect(gemm(m, m, two, {.transA = true, .beta = 2}), "float32[2, 2]", {12, 18, 16, 24});
  t.expect(einsum("ij,j->i", {m, two}), "float32[2]", {5, 11});
  const Value c = t({1, 2, 2});
  t.expect(batch_norm(c, two, two, two, two, {.epsilon = 3}), "float32[1, 2, 2]", {1, 1.5});
  t.expect(instance_norm(c, two, two), "float32[1, 2, 2]", {0, 2, 0, 4});
  t.expect(group_norm(c, two, two, 1, {.epsilon = 1}), "float32[1, 2, 2]", {0, 0.66667});
  t.expect(layer_norm(m, two), "float32[2, 2]", {-1, 2});
}

void axis_calls(Trial& t) {
  const Value m = t({2, 3});
  t.expect(reduce_sum(m), "float32[1, 1]", {21});
  t.expect(reduce_mean(m, {1}, {.keepdims = false}), "float32[2]", {2, 5});
  t.expect(reduce_max(m, {0}) - reduce_min(m), "float32[1, 3]", {3, 4, 5});
  t.expect(reduce_prod(m, {-1}), "float32[2, 1]", {6, 120});
  t.expect(reduce_l2(m, {0}), "float32[1, 3]", {4.12311});
  t.expect(arg_max(m, 1) - arg_min(m, 1), "int64[2, 1]", {2, 2});
  t.expect(top_k(m, 2).values, "float32[2, 2]", {3, 2, 6, 5});
  t.expect(top_k(m, 1, 0).indices, "int64[1, 3]", {1, 1, 1});
  t.expect(shape_of(m), "int64[2]", {2, 3});
  t.expect(reshape(m, {0, 1, -1}), "float32[2, 1, 3]");
  t.expect(squeeze(flatten(m, 0)), "float32[6]");
  t.expect(transpose(unsqueeze(m, {0}), {2, 0, 1}), "float32[3, 1, 2]", {1, 4});
  t.expect(transpose(m), "float32[3, 2]", {1, 4});
  t.expect(expand(m, {2, 1, 1}), "float32[2, 2, 3]");
  t.expect(tile(m, {1, 2}), "float32[2, 6]", {1, 2, 3, 1});
  t.expect(concat({m, m}, 0), "float32[4, 3]");
  t.expect(split(m, {1, 2}, 1)[1], "float32[2, 2]", {2, 3, 5, 6});
  t.expect(slice(m, {2}, {0}, {1}, {-1}), "float32[2, 2]", {3, 2});
  t.expect(gather(m, 1), "float32[3]", {4, 5, 6});
  t.expect(gather(m, {2, 0}, 1), "float32[2, 2]", {3, 1});
  t.expect(pad(m, {0, 1, 0, 0}, PadMode::constant, 9), "float32[2, 4]", {9, 1});
  t.expect(pad(m, {0, 1, 0, 0}, PadMode::reflect), "float32[2, 4]", {2, 1});
  t.expect(
      resize(
          m, {5},
          {.axes = {1}, .mode = Interpolation::linear, .coordinate_transformation_mode = Coordinates::align_corners}),
      "float32[2, 5]", {1, 1.5});
  t.expect(resize_by(m, {1, 2}), "float32[2, 6]", {1, 1, 2});
}

TEST_CASE("the typed calls of ONNX's operators", "[calls]") {
  Trial t;
  elementwise_calls(t);
  layer_calls(t);
  axis_calls(t);
  t.finish("standard");
}

TEST_CASE("a typed call may need a later opset", "[calls]") {
  Trial t;
  check_error(ErrorCode::invalid, "needs opset 23", [&] { rms_norm(t({2, 2}), t({2})); });
  Trial later({{{"", 23}}});
  later.expect(rms_norm(later({2, 2}), later({2}), {.epsilon = 1.5}), "float32[2, 2]", {0.5, 2});
  later.finish("opset_23");
}

TEST_CASE("each operator of ai.sprat has a typed call", "[calls]") {
  Trial t;
  const Value x = t({1, 1, 4, 4});
  const Value dy = t({1, 1, 2, 2});
  const ConvParams apart{.strides = {2, 2}};
  const PoolParams halve{.kernel_shape = {2, 2}, .strides = {2, 2}};
  t.expect(conv_grad_input(dy, dy, shape_of(x), apart), "float32[1, 1, 4, 4]", {1, 2, 2, 4});
  t.expect(conv_grad_weight(x, dy, {1, 1, 2, 2}, apart), "float32[1, 1, 2, 2]", {29});
  t.expect(max_pool_grad(x, dy, halve), "float32[1, 1, 4, 4]", {0, 0, 0, 0, 0, 1, 2});
  t.expect(average_pool_grad(x, dy, halve), "float32[1, 1, 4, 4]", {0.25, 0.25, 0.5});
  t.expect(lp_pool_grad(x, dy, {.kernel_shape = {2, 2}, .strides = {2, 2}, .p = 1}), "float32[1, 1, 4, 4]", {1, 1, 2});
  t.expect(local_conv(x, t({1, 2, 2, 1, 2, 2, 3}), apart), "float32[1, 3, 2, 2]", {62});
  t.expect(im2col(x, {.kernel_shape = {2, 2}, .pads = {1, 0, 0, 0}, .pad_value = 9}), "float32[1, 1, 2, 2, 4, 3]",
           {9, 9, 9, 1});
  t.expect(dilation2d(x, t({1, 2, 2}), apart), "float32[1, 1, 2, 2]", {10});
  t.expect(adaptive_pool(x, {2, 1}, PoolMode::avg), "float32[1, 1, 2, 1]", {3.625});

  const FractionalPoolParams cells{.pooling_ratio = {2, 2}, .mode = PoolMode::avg, .deterministic = true, .seed = 1};
  const auto [y, rows, columns] = fractional_pool(x, cells);
  t.expect(y, "float32[1, 1, 2, 2]", {3.5});
  t.expect(fractional_pool_grad(dy, rows, columns, {1, 1, 4, 4}, {}, cells), "float32[1, 1, 4, 4]", {0.25, 0.25, 0.5});

  const Value roi = t.graph.constant(Floats{0, 0, 1, 1}, {1, 4});
  const Value corners = t.graph.constant(Floats{1, 1, 2, 1, 2, 2, 1, 2}, {1, 8});
  t.expect(average_roi_pool(x, roi, {0}, {.pooled_shape = {1, 2}}), "float32[1, 1, 1, 2]", {3, 4});
  t.expect(ps_roi_pool(x, roi, {0}, {.pooled_shape = {1, 1}, .spatial_scale = 2}), "float32[1, 1, 1, 1]", {3.6875});
  t.expect(roi_perspective(x, corners, {0}, {.pooled_shape = {2, 2}}), "float32[1, 1, 2, 2]", {6, 7, 3, 4});
  t.expect(deformable_roi_pool(x, roi, {0}, {}, {.pooled_shape = {1, 1}, .sampling_ratio = 2}).count,
           "float32[1, 1, 1, 1]", {4});

  const Anchors anchors = anchor_generator(dy, {.anchor_sizes = {64}, .aspect_ratios = {0.5}, .strides = {16, 16}});
  t.expect(anchors.boxes, "float32[2, 2, 1, 4]", {-38, -16, 53, 31});
  const Value image = t.graph.constant(Floats{100, 100, 1}, {1, 3});
  t.expect(generate_proposals(dy, 0 * t({1, 4, 2, 2}), image, anchors, {.post_nms_top_n = 1}).rois, "float32[?, 4]",
           {0, 0, 69, 47});
  t.expect(fake_quant(t({4}), 2, {}, {.qmax = 1}), "float32[4]", {2, 2, 2, 2});
  t.finish("ai.sprat");
}

}  // namespace
}  // namespace sprat::test
