// Paddle-Mobile's operators, which compute what PaddlePaddle's do.
#include "ops/upstream/paddle.hpp"

#include <cmath>

#include "ops/indexing/scatter.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/sampling/proposals.hpp"
#include "ops/sampling/regions.hpp"
#include "ops/shape_rules.hpp"
#include "ops/upstream/checks.hpp"

namespace sprat {

Fact LodToImages::infer(Facts inputs) const {
  const Fact& lod = inputs[0];
  const Shape sizes = List(inputs[1], "the sizes").dims().value_or(unknown_shape(2));
  require(lod.element == Element::i64 && lod.rank() == 1 && may_equal(lod.shape[0], sizes[0] + 1),
          "the LoD must be int64[{}], one offset more than X has images, not {}", sizes[0] + 1, lod);
  return {Element::i64, {sizes[1]}};
}

void LodToImages::reference(Tensors inputs, const Tensor& output) const {
  const auto offset = [&](int64_t image) { return inputs[0].get<int64_t>(image); };
  const int64_t images = inputs[0].count() - 1;
  require(offset(0) == 0 && offset(images) == output.count(),
          "the LoD must run from 0 to the {} ROIs, not from {} to {}", output.count(), offset(0), offset(images));
  for (int64_t image = 0; image < images; ++image) {
    require(offset(image) <= offset(image + 1), "the LoD must not decrease, but {} follows {}", offset(image + 1),
            offset(image));
  }
  for (int64_t image = 0; image < images; ++image) {
    std::fill(output.data<int64_t>() + offset(image), output.data<int64_t>() + offset(image + 1), image);
  }
}

namespace {

using Kind = RegionPool::Kind;

int64_t read_size(Arguments& call, std::string_view name) {
  const int64_t size = call.integer(name);
  require(size > 0, "'{}' is {}, but must be positive", name, size);
  return size;
}

RegionPool read_pool(Arguments& call, Kind kind, std::string_view height, std::string_view width) {
  const RegionPool op{kind, {read_size(call, height), read_size(call, width)}, call.real("spatial_scale", 1)};
  require(op.scale > 0 && std::isfinite(op.scale), "'spatial_scale' is {}, but must be positive and finite", op.scale);
  return op;
}

Value images_of(Value lod, const Dim& images, const Dim& regions) {
  // A step with an empty output does not run, and so checks nothing.
  if (may_equal(regions, 0)) lod = bounded(lod, lod.emitter().sizes({regions}), "an offset of the LoD");
  return emit(LodToImages{}, {lod, lod.emitter().sizes({images, regions})});
}

// (X, ROIs[, LoD])
Value pool(const Arguments& call, const RegionPool& op) {
  require_rank(call[0].fact(), 4, "X");
  const Shape& regions = call[1].shape();
  require(regions.rank() == 2 && may_equal(regions[1], op.coordinates()), "ROIs must have the shape [R, {}], not {}",
          op.coordinates(), regions);
  const Value images = call[2] ? images_of(call[2], call[0].shape()[0], regions[0])
                               : expand(constant_list(call.emitter(), {0}), {regions[0]});
  return emit(op, {call[0], call[1], images});
}

Values lower_anchor_generator(Arguments& call) { return generate_anchors(call, "stride"); }

Values lower_generate_proposals(Arguments& call) {
  const Values outputs = generate_proposals(call, "pre_nms_topN", "post_nms_topN");
  return {outputs[0], outputs[1], outputs[3]};
}

Value lower_psroi_pool(Arguments& call) {
  const RegionPool op = read_pool(call, Kind::position_sensitive, "pooled_height", "pooled_width");
  const int64_t channels = read_size(call, "output_channels");
  require_rank(call[0].fact(), 4, "X");
  require(may_equal(call[0].shape()[1], Dim(channels) * count_of(op.bins)),
          "X has {} channels, but must have output_channels x pooled_height x pooled_width = {} x {} x {}",
          call[0].shape()[1], channels, op.bins[0], op.bins[1]);
  const Value pooled = pool(call, op);
  return with_shape(pooled, {pooled.shape()[0], channels, op.bins[0], op.bins[1]}, "the output");
}

Value lower_roialign_pool(Arguments& call) {
  RegionPool op = read_pool(call, Kind::align, "pooled_height", "pooled_width");
  op.sampling_ratio = std::max<int64_t>(call.integer("sampling_ratio", -1), 0);
  return pool(call, op);
}

Value lower_roi_perspective_transform(Arguments& call) {
  return pool(call, read_pool(call, Kind::perspective, "transformed_height", "transformed_width"));
}

const Registered<Lowering> lowerings{
    {"ai.sprat.paddle.anchor_generator", 1, 1, Work::movement, lower_anchor_generator},
    {"ai.sprat.paddle.generate_proposals", 5, 5, Work::arithmetic, lower_generate_proposals},
    {"ai.sprat.paddle.psroi_pool", 2, 3, Work::arithmetic, lower_psroi_pool},
    {"ai.sprat.paddle.roi_perspective_transform", 2, 3, Work::arithmetic, lower_roi_perspective_transform},
    {"ai.sprat.paddle.roialign_pool", 2, 3, Work::arithmetic, lower_roialign_pool},
};

}  // namespace
}  // namespace sprat
