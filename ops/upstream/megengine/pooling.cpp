// MegEngine's pools: over sliding windows, to a given size, and over regions of interest.
#include <cmath>

#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/named.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/sampling/regions.hpp"
#include "ops/shape_rules.hpp"
#include "ops/upstream/checks.hpp"
#include "ops/upstream/megengine/format.hpp"
#include "ops/upstream/megengine/parameters.hpp"
#include "ops/upstream/megengine/types.hpp"
#include "ops/windows/pool.hpp"

namespace sprat::megengine {
namespace {

// What the pools over windows share. Integers are pooled as floats, which hold their sums exactly.
class Pooling {
 public:
  explicit Pooling(Arguments& call)
      : element_(call[0].element()), quantization_(read_src_quantization(call)), format_(read_format(call)) {
    constexpr Pool::Kind kinds[] = {Pool::Kind::max, Pool::Kind::average_with_pads, Pool::Kind::average};
    kind_ = kinds[call.choice("mode", {"MAX", "AVERAGE", "AVERAGE_COUNT_EXCLUDE_PADDING"})];
  }

  Pool::Kind kind() const { return kind_; }
  int64_t zero_point() const { return quantization_.zero_point; }

  Value input(Value src) const {
    return cast(format_.input.to_canonical(src, text("src, in 'format' {},", format_.name)),
                is_float(element_) ? element_ : Element::f32);
  }

  Value output(Value y) const {
    return format_.output.from_canonical(cast(is_float(element_) || kind_ == Pool::Kind::max ? y : whole(y), element_));
  }

 private:
  // A kernel may multiply by a reciprocal, and so land just short of a half or a whole. Two units in the last place
  // make up for that, and carry no other mean of up to 4096 bytes across one.
  Value whole(Value means) const {
    const Value nudged = means * scalar_like(means, 1 + 0x1p-22);
    const bool truncates = element_ == Element::i8 && !quantization_.scale && kind_ == Pool::Kind::average_with_pads;
    return truncates ? nudged : compute(Function::div_round, {nudged, scalar_like(means, 1)});
  }

  Element element_;
  Quantization quantization_;
  const Format& format_;
  Pool::Kind kind_;
};

Value padded(Value x, const Extents& pads, double filler) {
  return Border{Shape(pads), Shape(pads)}.added_to(x, AxisOrder::channels_first(4), filler);
}

Value lower_pooling(Arguments& call) {
  const Pooling pooling(call);
  Window window = read_undilated(call, {read_size(call, "window_h", 2), read_size(call, "window_w", 2)}, 2);
  Value x = pooling.input(call[0]);
  if (pooling.kind() != Pool::Kind::average_with_pads) {
    require(std::ranges::equal(window.pads_before, window.kernel, std::less()),
            "'pad_h' and 'pad_w' are {}, but must be less than 'window_h' and 'window_w', which are {}, unless 'mode' "
            "is 'AVERAGE'",
            window.pads_before, window.kernel);
  } else if (pooling.zero_point() != 0) {
    x = padded(x, window.pads_before, static_cast<double>(pooling.zero_point()));
    window.pads_before = window.pads_after = {0, 0};
  }
  require_windows(window, x.fact());
  return pooling.output(emit(Pool{pooling.kind(), window}, {x}));
}

Value lower_adaptive_pooling(Arguments& call) {
  const Pooling pooling(call);
  check_shape(call[1], {2}, "out_shape");
  const std::string mode = pooling.kind() == Pool::Kind::max ? "max" : "avg";
  return pooling.output(apply_own("AdaptivePool", {pooling.input(call[0]), call[1]}, {{"mode", mode}}).front());
}

// MegEngine's rois [R, 5], taken apart.
struct Regions {
  Value corners;
  Value images;
};

Regions read_regions(Arguments& call) {
  const Value rois = call[1];
  require_floats(call[0], "src");
  require_rank(call[0].fact(), 4, "src");
  require(rois.element() == call[0].element() && rois.rank() == 2 && may_equal(rois.shape()[1], 5),
          "rois is {}, but must be {}[R, 5]", rois.fact(), call.stored_element(0));
  const Dim count = rois.shape()[0];
  const Value rows = reshape(rois, {count, 5});
  return {slice(rows, 1, 1, 5), cast(reshape(slice(rows, 1, 0, 1), {count}), Element::i64)};
}

bool read_averaging(Arguments& call) { return call.choice<bool>("mode", {"MAX", "AVERAGE"}); }

Value lower_roi_pooling(Arguments& call) {
  const auto [corners, images] = read_regions(call);
  const std::optional<Extents> bins = call[2].fact().integers();
  require(bins.has_value(), "dest_shape must be a constant vector of integers");
  require(call[2].rank() == 1 && bins->rank() == 2 && std::ranges::min(*bins) >= 1,
          "dest_shape is {}, but must be a vector of a height and a width, each at least 1", *bins);
  const Attributes attributes{{"pooled_shape", std::vector(bins->begin(), bins->end())},
                              {"spatial_scale", read_scale(call, "scale")}};
  return read_averaging(call) ? apply_own("AverageRoiPool", {call[0], corners, images}, attributes).front()
                              : apply_named("MaxRoiPool", {call[0], call[1]}, attributes);
}

// ONNX's RoiAlign repeats the border, so a ring of zeros becomes the border. It also takes half a pixel off.
Value lower_roi_align(Arguments& call) {
  call.choice("format", {"NCHW"});
  const auto [corners, images] = read_regions(call);
  const Value scaled = corners * scalar_like(corners, read_scale(call, "spatial_scale"));
  const Value shifted = scaled + scalar_like(corners, 1.5 - call.real("offset", 0));
  const Value starts = slice(shifted, 1, 0, 2);
  const Value ends = slice(shifted, 1, 2, 4);
  // An end of -inf is kept, for RegionPool to refuse.
  const Value is_bottomless = compute(Function::equal, {ends, scalar_like(ends, -INFINITY)});
  const Value raised = compute(Function::where, {is_bottomless, ends, compute(Function::max, {ends, starts})});
  const Value boxes = emit(Concat{1}, {starts, raised});
  const Extents bins{read_size(call, "pooled_height"), read_size(call, "pooled_width")};
  const Extents samples{read_size(call, "sample_height", 2), read_size(call, "sample_width", 2)};
  const auto aligned = [&](int64_t height, int64_t width, int64_t ratio) {
    return emit(RegionPool{.bins = {height, width}, .sampling_ratio = ratio, .half_pixel = true},
                {padded(call[0], {1, 1}, 0), boxes, images});
  };
  const bool averages = read_averaging(call);
  if (averages && samples[0] == samples[1]) return aligned(bins[0], bins[1], samples[0]);
  const Pool pool{averages ? Pool::Kind::average : Pool::Kind::max, {samples, samples, {1, 1}, {0, 0}, {0, 0}}};
  return emit(pool, {aligned(bins[0] * samples[0], bins[1] * samples[1], 1)});
}

// MegEngine declares trans with the size of the output, but reads its start as if it had that of the parts.
Value read_translations(Arguments& call, const Dim& regions, int64_t height, int64_t width, int64_t parts) {
  require(static_cast<bool>(call[2]), "'no_trans' is 0, but trans is missing");
  require(parts * parts <= height * width,
          "'part_size' is {}, but its square must not exceed 'pooled_h' times 'pooled_w', which is {}", parts,
          height * width);
  const Value declared = with_shape(call[2], {regions, 2, height, width}, "trans");
  const Shape shape{regions, 2, parts, parts};
  return reshape(slice(reshape(declared, {declared.shape().count()}), 0, 0, shape.count()), shape);
}

Values lower_deformable_psroi_pooling(Arguments& call) {
  const auto [corners, images] = read_regions(call);
  const int64_t height = read_size(call, "pooled_h");
  const int64_t width = read_size(call, "pooled_w");
  const int64_t parts = read_size(call, "part_size");
  Values inputs{call[0], corners, images};
  if (!call.flag("no_trans", true)) inputs.push_back(read_translations(call, images.shape()[0], height, width, parts));
  return apply_own("DeformableRoiPool", inputs,
                   {{"pooled_shape", std::vector{height, width}},
                    {"sampling_ratio", read_size(call, "sample_per_part")},
                    {"spatial_scale", read_scale(call, "spatial_scale")},
                    {"trans_std", call.real("trans_std", 1)}},
                   std::min(call.output_count(), 2));
}

const Registered<Lowering> lowerings{
    {"ai.sprat.megengine.adaptive_pooling", 2, 2, Work::arithmetic, lower_adaptive_pooling},
    {"ai.sprat.megengine.deformable_psroi_pooling", 2, 3, Work::arithmetic, lower_deformable_psroi_pooling},
    {"ai.sprat.megengine.pooling", 1, 1, Work::arithmetic, lower_pooling},
    {"ai.sprat.megengine.roi_align", 2, 2, Work::arithmetic, lower_roi_align},
    {"ai.sprat.megengine.roi_pooling", 3, 3, Work::arithmetic, lower_roi_pooling},
};

}  // namespace
}  // namespace sprat::megengine
