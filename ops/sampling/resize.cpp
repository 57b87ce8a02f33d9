// Resize: its shape rule, taps, reference and lowerings.
#include "ops/sampling/resize.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/core/memory.hpp"
#include "ops/indexing/gather.hpp"
#include "ops/lowering.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

// Kept as a fraction, so that a position which lies exactly between two elements is computed exactly.
struct Scale {
  double numerator = 1;
  double denominator = 1;

  double value() const { return numerator / denominator; }
};

// How one axis is stretched.
struct Geometry {
  int64_t input_size = 0;
  int64_t output_size = 0;
  Scale scale;
  double region_start = 0;
  double region_end = 1;
};

bool has_scales(Facts inputs) { return is_float(inputs[1].element); }

// The scale of the `i`th resized axis. The facts are concrete.
Scale scale_of(const Resize& resize, Facts inputs, int i) {
  const Tensor& target = inputs[1].constant;
  if (has_scales(inputs)) return {target.get<double>(i)};
  const auto asked = [&](int j) {
    return Scale{target.get<double>(j), static_cast<double>(inputs[0].shape[resize.axes[j]].value())};
  };
  Scale scale = asked(i);
  for (int j = 0; j < resize.axes.rank() && resize.aspect != Resize::Aspect::stretch; ++j) {
    const double other = asked(j).value();
    if (resize.aspect == Resize::Aspect::not_larger ? other < scale.value() : other > scale.value()) scale = asked(j);
  }
  return scale;
}

int64_t as_size(double size) {
  require(size >= 0 && size < 0x1p62, "an axis would be resized to {}", size);
  return static_cast<int64_t>(size);
}

Dim scaled_size(const Dim& size, double scale) {
  require(scale > 0 && std::isfinite(scale), "a scale is {}, but must be positive and finite", scale);
  if (scale == std::floor(scale)) return size * as_size(scale);
  if (int exponent = 0; std::frexp(scale, &exponent) == 0.5) return floor_div(size, as_size(1 / scale));
  if (!size.is_known()) return Dim::symbol();
  // In float32, like the scale: 10 * 0.7F is meant to be 7, but is just below in double.
  return as_size(static_cast<float>(static_cast<double>(size.value()) * scale));
}

// The output's size on the `i`th resized axis.
Dim output_size(const Resize& resize, Facts inputs, int i) {
  const Dim& size = inputs[0].shape[resize.axes[i]];
  const Fact& target = inputs[1];
  if (has_scales(inputs)) return target.constant ? scaled_size(size, target.constant.get<double>(i)) : Dim::symbol();
  const std::optional<Shape> sizes = List(target, "the sizes").dims();
  if (!sizes) return Dim::symbol();
  require(may_be_size((*sizes)[i]), "the sizes {} must not be negative", *sizes);
  if (resize.aspect == Resize::Aspect::stretch) return (*sizes)[i];
  const auto is_known = [&](int64_t axis) { return inputs[0].shape[axis].is_known(); };
  if (!target.constant || !std::ranges::all_of(resize.axes, is_known)) return Dim::symbol();
  if (size == 0) return 0;
  const Scale scale = scale_of(resize, inputs, i);
  return as_size(static_cast<double>(size.value()) * scale.numerator / scale.denominator + 0.5);
}

Geometry geometry_of(const Resize& resize, Facts inputs, int axis) {
  const int64_t size = inputs[0].shape[axis].value();
  const auto i = static_cast<int>(std::ranges::find(resize.axes, axis) - resize.axes.begin());
  if (i == resize.axes.rank()) return {size, size};
  Geometry geometry{size, output_size(resize, inputs, i).value(), scale_of(resize, inputs, i)};
  if (inputs.size() > 2) {
    geometry.region_start = inputs[2].constant.get<double>(i);
    geometry.region_end = inputs[2].constant.get<double>(i + resize.axes.rank());
  }
  return geometry;
}

// Where on the input's axis output `i` lies.
double source_position(const Resize& resize, const Geometry& axis, int64_t i) {
  const auto x = static_cast<double>(i);
  const auto last_input = static_cast<double>(axis.input_size - 1);
  const auto last_output = static_cast<double>(axis.output_size - 1);
  const auto unscaled = [&](double position) {
    const double exact = position * axis.scale.denominator / axis.scale.numerator;
    // A scale such as 0.6F is only as exact as float32, and its error must not decide which element is nearest.
    const bool inexact = axis.scale.numerator != std::floor(axis.scale.numerator);
    return inexact && resize.mode == Resize::Mode::nearest ? static_cast<float>(exact) : exact;
  };
  switch (resize.coordinates) {
    using enum Resize::Coordinates;
    case half_pixel:
      return unscaled(x + 0.5) - 0.5;
    case half_pixel_symmetric:
      return last_input / 2 + unscaled(x - last_output / 2);
    case pytorch_half_pixel:
      return last_output > 0 ? unscaled(x + 0.5) - 0.5 : 0;
    case align_corners:
      return last_output > 0 ? x * last_input / last_output : 0;
    case asymmetric:
      return unscaled(x);
    case tf_half_pixel_for_nn:
      return unscaled(x + 0.5);
    case tf_crop_and_resize:
      return last_output > 0 ? std::lerp(axis.region_start * last_input, axis.region_end * last_input, x / last_output)
                             : (axis.region_start + axis.region_end) / 2 * last_input;
  }
  __builtin_unreachable();
}

double nearest(Resize::Rounding rounding, double position, const Scale& scale) {
  using enum Resize::Rounding;
  if (rounding == round_prefer_floor) return std::ceil(position - 0.5);
  if (rounding == round_prefer_ceil) return std::floor(position + 0.5);
  return rounding == ceil || (rounding == by_scale && scale.value() < 1) ? std::ceil(position) : std::floor(position);
}

// The weight of an element at this distance.
double filter(const Resize& resize, double distance) {
  if (resize.mode == Resize::Mode::linear) return std::max(1 - std::abs(distance), 0.0);
  return cubic_weight(distance, resize.cubic_coefficient);
}

// Antialiasing widens the filter by as much as the axis shrinks.
double filter_scale(const Resize& resize, const Geometry& axis) {
  return resize.antialias ? std::min(axis.scale.value(), 1.0) : 1;
}

int64_t filter_width(const Resize& resize, const Geometry& axis) {
  if (resize.mode == Resize::Mode::nearest) return 1;
  const double radius = resize.mode == Resize::Mode::linear ? 1 : 2;
  return 2 * static_cast<int64_t>(std::ceil(radius / filter_scale(resize, axis)));
}

// Appends the taps of the output that lies at `position`. Those beyond the input repeat its edge.
void add_taps(const Resize& resize, const Geometry& axis, double position, Taps& taps) {
  const auto add = [&](int64_t source, double weight) {
    taps.sources.push_back(std::clamp<int64_t>(source, 0, axis.input_size - 1));
    taps.weights.push_back(weight);
  };
  if (resize.mode == Resize::Mode::nearest) {
    return add(static_cast<int64_t>(nearest(resize.rounding, position, axis.scale)), 1.0);
  }
  const int64_t first = static_cast<int64_t>(std::floor(position)) + 1 - taps.width / 2;
  double total = 0;
  for (int64_t source = first; source < first + taps.width; ++source) {
    const bool excluded = resize.exclude_outside && (source < 0 || source >= axis.input_size);
    add(source, excluded ? 0 : filter(resize, (static_cast<double>(source) - position) * filter_scale(resize, axis)));
    total += taps.weights.back();
  }
  if (total == 0) return;
  for (double& weight : std::span(taps.weights).last(taps.width)) weight /= total;
}

// The result is float64.
Tensor resample(const Tensor& x, int axis, const Taps& taps) {
  Extents extents = x.extents();
  const int64_t input_size = std::exchange(extents[axis], std::ssize(taps.sources) / taps.width);
  const int64_t inner = count_of(between(extents, axis + 1, x.rank()));
  Tensor y(Element::f64, extents);
  for (int64_t i = 0; i < y.count(); ++i) {
    const int64_t lane = i / inner / extents[axis] * input_size * inner + i % inner;
    const int64_t first_tap = i / inner % extents[axis] * taps.width;
    double sum = 0;
    for (int64_t tap = first_tap; tap < first_tap + taps.width; ++tap) {
      sum += taps.weights[tap] * x.get<double>(lane + taps.sources[tap] * inner);
    }
    y.set(i, sum);
  }
  return y;
}

void extrapolate(const Tensor& output, int axis, const Taps& taps, double value) {
  const int64_t inner = count_of(between(output.extents(), axis + 1, output.rank()));
  for (int64_t i = 0; i < output.count() && !taps.outside.empty(); ++i) {
    if (taps.outside[i / inner % output.extents()[axis]]) output.set(i, value);
  }
}

}  // namespace

double cubic_weight(double distance, double a) {
  const double x = std::abs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

bool Taps::is_identity(int64_t input_size) const {
  if (width != 1 || std::ssize(sources) != input_size || !outside.empty()) return false;
  for (int64_t i = 0; i < input_size; ++i) {
    if (sources[i] != i || weights[i] != 1) return false;
  }
  return true;
}

Taps Resize::taps(Facts inputs, int axis) const {
  const Geometry geometry = geometry_of(*this, inputs, axis);
  const int64_t size = geometry.output_size;
  Taps result;
  if (size == 0) return result;
  const int64_t most_taps = byte_size_of(Element::f64, {size, filter_width(*this, geometry)}) / sizeof(double);
  result.sources.reserve(most_taps);
  result.weights.reserve(most_taps);
  if (size == geometry.input_size && geometry.scale.value() == 1 && geometry.region_start == 0 &&
      geometry.region_end == 1) {
    for (int64_t i = 0; i < size; ++i) result.sources.push_back(i);
    result.weights.assign(size, 1);
    return result;
  }
  result.width = filter_width(*this, geometry);
  for (int64_t i = 0; i < size; ++i) {
    double position = source_position(*this, geometry, i);
    const bool inside = position >= 0 && position <= static_cast<double>(geometry.input_size - 1);
    if (coordinates == Coordinates::tf_crop_and_resize && !inside) {
      result.outside.resize(size);
      result.outside[i] = true;
      position = 0;
    }
    add_taps(*this, geometry, position, result);
  }
  return result;
}

Fact Resize::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  if (mode != Mode::nearest) require_number(x);
  require(distinct_axes(axes, x.rank()) == axes, "the axes {} must count from 0", axes);
  require(inputs[1].rank() == 1 && may_equal(inputs[1].shape[0], axes.rank()),
          "the scales or sizes must have {} entries, not the shape {}", axes.rank(), inputs[1].shape);
  if (inputs.size() > 2) {
    require(may_equal(inputs[2].shape.count(), 2 * axes.rank()), "the region must have {} entries, not the shape {}",
            2 * axes.rank(), inputs[2].shape);
  }
  Fact result{x.element, x.shape};
  for (int i = 0; i < axes.rank(); ++i) {
    const Dim size = output_size(*this, inputs, i);
    require(x.shape[axes[i]] != 0 || may_equal(size, 0), "axis {} is empty, so cannot be resized to {}", axes[i], size);
    result.shape[axes[i]] = size;
  }
  return result;
}

void Resize::reference(Tensors inputs, const Tensor& output) const {
  if (output.count() == 0) return;
  const std::vector<Fact> facts = facts_of(inputs);
  // Axes that shrink go first, so that nothing in between is larger than both the input and the output.
  Extents order = axes;
  std::ranges::partition(order, [&](int64_t axis) { return output.extents()[axis] < inputs[0].extents()[axis]; });

  Tensor x = inputs[0];
  for (const int64_t any_axis : order) {
    const auto axis = static_cast<int>(any_axis);
    const Taps along = taps(facts, axis);
    if (along.is_identity(x.extents()[axis])) continue;
    x = mode == Mode::nearest
            ? evaluate(Gather{axis}, std::array{x, to_tensor({output.extents()[axis]}, along.sources)})
            : resample(x, axis, along);
  }
  if (is_integer(output.element()) && x.element() == Element::f64) {
    for (int64_t i = 0; i < x.count(); ++i) x.set(i, std::nearbyint(x.get<double>(i)));
  }
  Cast{output.element()}.reference({&x, 1}, output);
  for (int axis = 0; axis < output.rank(); ++axis) extrapolate(output, axis, taps(facts, axis), extrapolation);
}

namespace {

// Bytes are resized as floats, which hold them exactly, and for which there are kernels.
Value emit_resize(const Resize& resize, Values inputs) {
  const Element element = inputs[0].element();
  if (element != Element::u8 && element != Element::i8) return emit(resize, std::move(inputs));
  inputs[0] = cast(inputs[0], Element::f32);
  const Value resized = emit(resize, std::move(inputs));
  return cast(resize.mode == Resize::Mode::nearest ? resized : compute(Function::round, {resized}), element);
}

// Upsample, and Resize in opset 10.
Value lower_upsample(Arguments& call) {
  Value scales = call[1];
  if (call.version() < 9) {
    const std::vector<float> values = call.reals("scales");
    scales = call.emitter().constant(Tensor::of({std::ssize(values)}, values));
  }
  require(scales && is_float(scales.element()), "the scales must be given, as floats");
  const Resize resize{.axes = all_axes(call[0].rank()),
                      .mode = call.choice<Resize::Mode>("mode", {"nearest", "linear"}),
                      .coordinates = Resize::Coordinates::asymmetric,
                      .rounding = Resize::Rounding::by_scale};
  return emit_resize(resize, {call[0], scales});
}

Resize read_resize(Arguments& call) {
  const int rank = call[0].rank();
  return {
      .axes = distinct_axes(call.integers("axes", all_axes(rank)), rank),
      .mode = call.choice<Resize::Mode>("mode", {"nearest", "linear", "cubic"}),
      .coordinates =
          call.choice<Resize::Coordinates>("coordinate_transformation_mode",
                                           {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                            "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      .rounding =
          call.choice<Resize::Rounding>("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      .aspect = call.choice<Resize::Aspect>("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}),
      .antialias = call.flag("antialias"),
      .exclude_outside = call.flag("exclude_outside"),
      .cubic_coefficient = call.real("cubic_coeff_a", -0.75F),
      .extrapolation = call.real("extrapolation_value", 0),
  };
}

Value lower_resize(Arguments& call) {
  if (call.version() < 11) return lower_upsample(call);
  // Opset 11 marks an unused input with an empty tensor.
  const auto given = [&](int input) { return call[input] && call[input].shape().count() != 0; };
  const bool by_sizes = given(3);
  require(by_sizes ? !given(2) || !call[2].shape().is_known() : given(2), "either scales or sizes must be given");
  const Value target = call[by_sizes ? 3 : 2];
  require(is_float(target.element()) != by_sizes, "scales must be floats and sizes integers, not {}", target.element());
  const Resize resize = read_resize(call);
  Values inputs{call[0], target};
  if (resize.coordinates == Resize::Coordinates::tf_crop_and_resize && given(1)) inputs.push_back(call[1]);
  return emit_resize(resize, std::move(inputs));
}

const Registered<Lowering> lowerings{
    {"Resize", 1, 4, Work::mixed_arithmetic, lower_resize},
    {"Upsample", 1, 2, Work::mixed_arithmetic, lower_upsample},
};

}  // namespace
}  // namespace sprat
