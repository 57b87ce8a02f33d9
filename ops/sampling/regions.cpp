// The RoI operators of ONNX and of sprat: their shape rule, reference and lowerings.
#include "ops/sampling/regions.hpp"

#include <algorithm>

#include "ops/indexing/gather.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

using Kind = RegionPool::Kind;

constexpr int64_t most_sampling_ratio = 1024;
constexpr int64_t most_size = 1 << 24;  // Beyond it, float32 cannot tell neighbours apart.
constexpr int64_t most_parts = 1 << 14;

bool is_aligned(Kind kind) { return kind == Kind::align || kind == Kind::align_max; }
bool is_deformable(Kind kind) { return kind == Kind::deformable || kind == Kind::deformable_count; }

void check_attributes(const RegionPool& op) {
  require(op.bins.rank() == 2 && std::ranges::min(op.bins) > 0 && std::ranges::max(op.bins) <= most_size,
          "the output's height and width must be two sizes between 1 and {}, not {}", most_size, op.bins);
  require(is_aligned(op.kind) || (op.scale > 0 && std::isfinite(op.scale)),
          "the spatial scale is {}, but must be positive and finite", op.scale);
  const int64_t least = is_deformable(op.kind) ? 1 : 0;
  require(op.sampling_ratio >= least && op.sampling_ratio <= most_sampling_ratio,
          "the sampling ratio is {}, but must lie between {} and {}", op.sampling_ratio, least, most_sampling_ratio);
}

void check_shifts(const Fact& shifts, const Fact& regions) {
  require_same_element(std::array{regions, shifts});
  const Shape& shape = shifts.shape;
  require(shape.rank() == 4 && may_equal(shape[0], regions.shape[0]) && may_equal(shape[1], 2) &&
              may_equal(shape[2], shape[3]) && may_be_size(shape[2] - 1) && may_be_size(most_parts - shape[2]),
          "trans must have the shape [{}, 2, P, P] with P between 1 and {}, not {}", regions.shape[0], most_parts,
          shape);
}

Dim output_channels(const RegionPool& op, const Dim& channels) {
  if (op.kind == Kind::deformable_count) return 1;
  if (op.kind != Kind::position_sensitive) return channels;
  const int64_t bins = count_of(op.bins);
  require(!channels.is_known() || channels.value() % bins == 0,
          "the input has {} channels, which is not a multiple of the {} bins", channels, bins);
  return floor_div(channels, bins);
}

// `plane` is the offset of a channel of an image.
double pool_bin(const auto& bin, const geometry::Rules& rules, const Tensor& images, int64_t plane) {
  std::optional<double> result;
  bin.down.for_each([&](int64_t y, double y_weight) {
    bin.across.for_each([&](int64_t x, double x_weight) {
      const double term = y_weight * x_weight * images.get<double>(plane + y * rules.sizes[1] + x);
      result = !result ? term : rules.maximum ? wide::max(*result, term) : *result + term;
    });
  });
  return result.value_or(0);
}

template <class Real>
void pool_regions(const RegionPool& op, Tensors inputs, const Tensor& output) {
  const geometry::Rules rules = op.rules(facts_of(inputs));
  const Tensor regions = inputs[1].detached();
  const Tensor images = inputs[2].detached();
  op.check(regions.data<Real>(), std::span(images.data<int64_t>(), images.count()), inputs[0].extents()[0]);
  const Strided source = op.by_bin(Strided::dense(inputs[0].extents()));
  const Strided target = Strided::dense(output.extents());
  op.visit_region<Real>([&]<class Region>(std::type_identity<Region>) {
    for_each_index({images.count(), op.bins[0], op.bins[1]}, [&](const Extents& at) {
      const Region region{rules, regions.data<Real>() + at[0] * Region::coordinates};
      const auto shifts = [&](int i) { return inputs[3].get<Real>(at[0] * 2 * rules.parts * rules.parts + i); };
      const auto bin = region.bin(static_cast<int>(at[1]), static_cast<int>(at[2]), shifts);
      const int64_t to = target.at({at[0], 0, at[1], at[2]});
      if constexpr (requires { bin.down.reading(); }) {
        if (op.kind == Kind::deformable_count) return output.set(to, bin.down.reading() * bin.across.reading());
      }
      const int64_t from = source.at({images.data<int64_t>()[at[0]], 0, at[1], at[2], 0, 0});
      for (int64_t channel = 0; channel < target.extents[1]; ++channel) {
        output.set(to + channel * target.strides[1],
                   pool_bin(bin, rules, inputs[0], from + channel * source.strides[1]));
      }
    });
  });
}

}  // namespace

std::string_view RegionPool::name() const {
  constexpr std::string_view names[] = {"RoiAlign",  "RoiAlign",          "MaxRoiPool",         "AverageRoiPool",
                                        "PSRoiPool", "DeformableRoiPool", "DeformableRoiCount", "RoiPerspective"};
  return names[static_cast<int>(kind)];
}

geometry::Rules RegionPool::rules(Facts inputs) const {
  const auto size = [&](int input, int axis) { return static_cast<int>(inputs[input].shape[axis].value()); };
  const bool takes_every_pixel = kind == Kind::max || kind == Kind::average || kind == Kind::position_sensitive;
  const int samples = kind == Kind::perspective ? 1 : static_cast<int>(sampling_ratio);
  return {.sizes = {size(0, 2), size(0, 3)},
          .bins = {static_cast<int>(bins[0]), static_cast<int>(bins[1])},
          .samples = takes_every_pixel ? 0 : samples,
          .parts = inputs.size() > 3 ? size(3, 2) : 0,
          .scale = scale,
          .shift_scale = inputs.size() > 3 ? shift_scale : 0,
          .half_pixel = half_pixel,
          .maximum = kind == Kind::max || kind == Kind::align_max};
}

template <class Real>
void RegionPool::check(const Real* regions, std::span<const int64_t> images, int64_t batch) const {
  for (const int64_t image : images) {
    require(image >= 0 && image < batch, "a region lies in image {}, but the batch has {}", image, batch);
  }
  for (int64_t i = 0; finite_only && i < std::ssize(images) * coordinates(); ++i) {
    require(std::isfinite(regions[i]), "region {} has the coordinate {}, but all must be finite", i / coordinates(),
            regions[i]);
  }
}
template void RegionPool::check(const float*, std::span<const int64_t>, int64_t) const;

Strided RegionPool::by_bin(const Strided& images) const {
  const bool splits = kind == Kind::position_sensitive;
  const int64_t group = splits ? count_of(bins) : 1;
  const int64_t step = splits ? images.strides[1] : 0;
  return {{images.extents[0], images.extents[1] / group, bins[0], bins[1], images.extents[2], images.extents[3]},
          {images.strides[0], images.strides[1] * group, step * bins[1], step, images.strides[2], images.strides[3]},
          images.offset};
}

Fact RegionPool::infer(Facts inputs) const {
  const Fact& images = inputs[0];
  const Fact& regions = inputs[1];
  check_attributes(*this);
  require_float(images);
  require_same_element(inputs.first(2));
  require_rank(images, 4, "the input");
  require(may_be_size(most_size - images.shape[2]) && may_be_size(most_size - images.shape[3]),
          "the input is {}, but its height and width may be at most {}", images, most_size);
  require(regions.rank() == 2 && may_equal(regions.shape[1], coordinates()),
          "the regions must have the shape [regions, {}], not {}", coordinates(), regions.shape);
  const Dim& count = regions.shape[0];
  require(inputs[2].element == Element::i64 && inputs[2].rank() == 1 && may_equal(inputs[2].shape[0], count),
          "the batch indices must be int64[{}], not {}", count, inputs[2]);
  if (inputs.size() > 3) check_shifts(inputs[3], regions);
  return {images.element, {count, output_channels(*this, images.shape[1]), bins[0], bins[1]}};
}

void RegionPool::reference(Tensors inputs, const Tensor& output) const {
  if (output.count() == 0) return;
  // Lowerings widen the narrow floats.
  output.element() == Element::f64 ? pool_regions<double>(*this, inputs, output)
                                   : pool_regions<float>(*this, inputs, output);
}

namespace {

Values region_inputs(const Arguments& call) {
  require_indices(call[2].fact());
  Values inputs{call[0], call[1], cast(call[2], Element::i64)};
  if (call[3]) inputs.push_back(call[3]);
  return inputs;
}

RegionPool read_pool(Arguments& call, Kind kind) {
  return {kind, call.integers("pooled_shape"), call.real("spatial_scale", 1)};
}

template <Kind kind>
Value lower_pool(Arguments& call) {
  return emit(read_pool(call, kind), region_inputs(call));
}

Value lower_roi_align(Arguments& call) {
  const RegionPool op{.kind = call.choice<Kind>("mode", {"avg", "max"}),
                      .bins = {call.integer("output_height", 1), call.integer("output_width", 1)},
                      .scale = call.real("spatial_scale", 1),
                      .sampling_ratio = call.integer("sampling_ratio", 0),
                      .half_pixel = call.version() >= 16 && !call.choice<bool>("coordinate_transformation_mode",
                                                                               {"half_pixel", "output_half_pixel"}),
                      .finite_only = false};
  return emit(op, region_inputs(call));
}

// Each region starts with its image.
Value lower_max_roi_pool(Arguments& call) {
  const Shape& shape = call[1].shape();
  require(shape.rank() == 2 && may_equal(shape[1], 5), "the regions must have the shape [regions, 5], not {}", shape);
  const Value images = cast(reshape(slice(call[1], 1, 0, 1), {shape[0]}), Element::i64);
  return emit(read_pool(call, Kind::max), {call[0], slice(call[1], 1, 1, shape[1]), images});
}

Values lower_deformable_roi_pool(Arguments& call) {
  RegionPool op = read_pool(call, Kind::deformable);
  op.sampling_ratio = call.integer("sampling_ratio", 1);
  op.shift_scale = call.real("trans_std", 1);
  const Values inputs = region_inputs(call);
  const Value pooled = emit(op, inputs);
  if (call.output_count() == 1) return {pooled};
  op.kind = Kind::deformable_count;
  return {pooled, expand(emit(op, inputs), pooled.shape())};
}

const Registered<Lowering> lowerings{
    {"MaxRoiPool", 2, 2, Work::arithmetic, lower_max_roi_pool},
    {"RoiAlign", 3, 3, Work::arithmetic, lower_roi_align},
    {"ai.sprat.AverageRoiPool", 3, 3, Work::arithmetic, lower_pool<Kind::average>},
    {"ai.sprat.DeformableRoiPool", 3, 4, Work::arithmetic, lower_deformable_roi_pool},
    {"ai.sprat.PSRoiPool", 3, 3, Work::arithmetic, lower_pool<Kind::position_sensitive>},
    {"ai.sprat.RoiPerspective", 3, 3, Work::arithmetic, lower_pool<Kind::perspective>},
};

}  // namespace
}  // namespace sprat
