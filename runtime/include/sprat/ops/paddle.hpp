// Typed calls for Paddle-Mobile's operators, under its own names. docs/operators/paddle.md defines them.
#pragma once

#include <sprat/builder.hpp>

// NOLINTBEGIN(readability-identifier-naming)
namespace sprat {
inline namespace v1 {
namespace paddle {

struct AnchorGeneratorAttrs {
  Reals anchor_sizes{};   // Required.
  Reals aspect_ratios{};  // Required: height over width.
  Reals stride{};         // Required: width first.
  Reals variances{0.1F, 0.1F, 0.2F, 0.2F};
  float offset = 0.5F;
  SPRAT_ATTRIBUTES(anchor_sizes, aspect_ratios, stride, variances, offset)
};

inline Anchors anchor_generator(const Value& input, const AnchorGeneratorAttrs& params) {
  return detail::node_giving<Anchors>("ai.sprat.paddle.anchor_generator", {input}, detail::changed(params));
}

struct ProposalAttrs {
  int64_t pre_nms_topN = 6000;
  int64_t post_nms_topN = 1000;
  float nms_thresh = 0.5F;
  float min_size = 0.1F;
  float eta = 1;
  SPRAT_ATTRIBUTES(pre_nms_topN, post_nms_topN, nms_thresh, min_size, eta)
};

struct RpnProposals {
  Value rois, probs, lod;
};

inline RpnProposals generate_proposals(const Value& scores, const Value& bbox_deltas, const Value& im_info,
                                       const Value& anchors, const Value& variances, const ProposalAttrs& params = {}) {
  return detail::node_giving<RpnProposals>("ai.sprat.paddle.generate_proposals",
                                           {scores, bbox_deltas, im_info, anchors, variances}, detail::changed(params));
}

// The rows of `rois` from lod[n] up to lod[n + 1] are of image n. If `lod` is {}, all are of image 0.

struct RoiPoolAttrs {
  std::optional<int64_t> pooled_height{}, pooled_width{};  // Required.
  float spatial_scale = 1;
  std::optional<int64_t> output_channels{};  // Only for psroi_pool.
  int64_t sampling_ratio = -1;               // Only for roialign_pool.
  SPRAT_ATTRIBUTES(pooled_height, pooled_width, spatial_scale, output_channels, sampling_ratio)
};

inline Value psroi_pool(const Value& x, const Value& rois, const Integers& lod, const RoiPoolAttrs& params) {
  return node("ai.sprat.paddle.psroi_pool", {x, rois, lod}, detail::changed(params));
}
inline Value roialign_pool(const Value& x, const Value& rois, const Integers& lod, const RoiPoolAttrs& params) {
  return node("ai.sprat.paddle.roialign_pool", {x, rois, lod}, detail::changed(params));
}

struct RoiPerspectiveAttrs {
  std::optional<int64_t> transformed_height{}, transformed_width{};  // Required.
  float spatial_scale = 1;
  SPRAT_ATTRIBUTES(transformed_height, transformed_width, spatial_scale)
};

inline Value roi_perspective_transform(const Value& x, const Value& rois, const Integers& lod,
                                       const RoiPerspectiveAttrs& params) {
  return node("ai.sprat.paddle.roi_perspective_transform", {x, rois, lod}, detail::changed(params));
}

}  // namespace paddle
}  // namespace v1
}  // namespace sprat
// NOLINTEND(readability-identifier-naming)
