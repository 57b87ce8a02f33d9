// Typed calls for the operators of the domain "ai.sprat", which docs/operators/sprat.md defines.
#pragma once

#include <limits>
#include <sprat/ops/onnx.hpp>

namespace sprat {
inline namespace v1 {

// Gradients. Each takes the parameters of its forward call.

inline Value conv_grad_input(const Value& dy, const Value& w, const Integers& x_shape, const ConvParams& params = {}) {
  return node("ai.sprat.ConvGradInput", {dy, w, x_shape}, detail::changed(params));
}
inline Value conv_grad_weight(const Value& x, const Value& dy, const Integers& w_shape, const ConvParams& params = {}) {
  return node("ai.sprat.ConvGradWeight", {x, dy, w_shape}, detail::changed(params));
}
inline Value max_pool_grad(const Value& x, const Value& dy, const PoolParams& params) {
  return node("ai.sprat.MaxPoolGrad", {x, dy}, detail::changed(params));
}
inline Value average_pool_grad(const Value& x, const Value& dy, const PoolParams& params) {
  return node("ai.sprat.AveragePoolGrad", {x, dy}, detail::changed(params));
}
inline Value lp_pool_grad(const Value& x, const Value& dy, const PoolParams& params) {
  return node("ai.sprat.LpPoolGrad", {x, dy}, detail::changed(params));
}

// Windows

// `w` is [groups, tile rows, tile columns, C / groups, kh, kw, M / groups].
inline Value local_conv(const Value& x, const Value& w, const ConvParams& params = {}) {
  return node("ai.sprat.LocalConv", {x, w}, detail::changed(params));
}
// Gives [N, C, kernel..., output...].
inline Value im2col(const Value& x, const PoolParams& params) {
  return node("ai.sprat.Im2Col", {x}, detail::changed(params));
}
// `w` is [C, kh, kw].
inline Value dilation2d(const Value& x, const Value& w, const ConvParams& params = {}) {
  return node("ai.sprat.Dilation2D", {x, w}, detail::changed(params));
}
// All its windows have one size, unlike PyTorch's.
inline Value adaptive_pool(const Value& x, const Integers& output_size, PoolMode mode = PoolMode::max) {
  return node("ai.sprat.AdaptivePool", {x, output_size}, {detail::attribute_of("mode", mode)});
}

struct FractionalPoolParams {
  Reals pooling_ratio{};  // Required: for rows, then for columns.
  PoolMode mode = PoolMode::max;
  bool pseudo_random = false;
  bool overlapping = false;
  bool deterministic = false;
  int64_t seed = 0;
  int64_t seed2 = 0;
  SPRAT_ATTRIBUTES(pooling_ratio, mode, pseudo_random, overlapping, deterministic, seed, seed2)
};

struct FractionalPooled {
  Value y, row_seq, col_seq;
};

inline FractionalPooled fractional_pool(const Value& x, const FractionalPoolParams& params) {
  return detail::node_giving<FractionalPooled>("ai.sprat.FractionalPool", {x}, detail::changed(params));
}
// It reads `mode` and `overlapping`. Only a maximum needs `x`.
inline Value fractional_pool_grad(const Value& dy, const Integers& row_seq, const Integers& col_seq,
                                  const Integers& x_shape, const Value& x, const FractionalPoolParams& params = {}) {
  return node("ai.sprat.FractionalPoolGrad", {dy, row_seq, col_seq, x_shape, x},
              {detail::attribute_of("mode", params.mode), {"overlapping", params.overlapping}});
}

// Regions. `rois` is [R, 4], holding x1, y1, x2, y2, and `batch_indices` is [R].

struct RoiParams {
  Ints pooled_shape{};  // Required: rows, then columns.
  float spatial_scale = 1;
  int64_t sampling_ratio = 1;  // Only for deformable_roi_pool.
  float trans_std = 1;         // Only for deformable_roi_pool.
  SPRAT_ATTRIBUTES(pooled_shape, spatial_scale, sampling_ratio, trans_std)
};

inline Value average_roi_pool(const Value& x, const Value& rois, const Integers& batch_indices,
                              const RoiParams& params) {
  return node("ai.sprat.AverageRoiPool", {x, rois, batch_indices}, detail::changed(params));
}
inline Value ps_roi_pool(const Value& x, const Value& rois, const Integers& batch_indices, const RoiParams& params) {
  return node("ai.sprat.PSRoiPool", {x, rois, batch_indices}, detail::changed(params));
}
// `corners` is [R, 8], clockwise from the top left.
inline Value roi_perspective(const Value& x, const Value& corners, const Integers& batch_indices,
                             const RoiParams& params) {
  return node("ai.sprat.RoiPerspective", {x, corners, batch_indices}, detail::changed(params));
}

struct CountedPool {
  Value y, count;  // How many samples each mean has.
};

// `trans` may be {}.
inline CountedPool deformable_roi_pool(const Value& x, const Value& rois, const Integers& batch_indices,
                                       const Value& trans, const RoiParams& params) {
  return detail::node_giving<CountedPool>("ai.sprat.DeformableRoiPool", {x, rois, batch_indices, trans},
                                          detail::changed(params));
}

struct AnchorParams {
  Reals anchor_sizes{};   // Required.
  Reals aspect_ratios{};  // Required: height over width.
  Reals strides{};        // Required: width first.
  Reals variances{0.1F, 0.1F, 0.2F, 0.2F};
  float offset = 0.5F;
  SPRAT_ATTRIBUTES(anchor_sizes, aspect_ratios, strides, variances, offset)
};

struct Anchors {
  Value boxes, variances;  // Both [H, W, A, 4].
};

inline Anchors anchor_generator(const Value& x, const AnchorParams& params) {
  return detail::node_giving<Anchors>("ai.sprat.AnchorGenerator", {x}, detail::changed(params));
}

struct ProposalParams {
  int64_t pre_nms_top_n = 6000;
  int64_t post_nms_top_n = 1000;
  float nms_thresh = 0.5F;
  float min_size = 0.1F;
  float eta = 1;
  SPRAT_ATTRIBUTES(pre_nms_top_n, post_nms_top_n, nms_thresh, min_size, eta)
};

struct Proposals {
  Value rois, scores, batch_indices;
};

// `scores` is [N, A, H, W], `deltas` is [N, 4 * A, H, W], and `im_info` is [N, 3]: height, width and scale.
inline Proposals generate_proposals(const Value& scores, const Value& deltas, const Value& im_info,
                                    const Anchors& anchors, const ProposalParams& params = {}) {
  return detail::node_giving<Proposals>("ai.sprat.GenerateProposals",
                                        {scores, deltas, im_info, anchors.boxes, anchors.variances},
                                        detail::changed(params));
}

// Quantization

struct FakeQuantParams {
  int64_t qmin = std::numeric_limits<int32_t>::min();
  int64_t qmax = std::numeric_limits<int32_t>::max();
  SPRAT_ATTRIBUTES(qmin, qmax)
};

// Halves round away from zero.
inline Value fake_quant(const Value& x, const Operand& scale, const Operand& zero_point = {},
                        const FakeQuantParams& params = {}) {
  return node("ai.sprat.FakeQuant", {x, scale, zero_point}, detail::changed(params));
}

}  // namespace v1
}  // namespace sprat
