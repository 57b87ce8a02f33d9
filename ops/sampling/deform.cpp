// DeformConv: an operator on images, and a formula for signals and volumes.
#include "ops/sampling/deform.hpp"

#include "ops/core/counted.hpp"
#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reference.hpp"
#include "ops/sampling/grid.hpp"
#include "ops/shape_rules.hpp"
#include "ops/windows/conv.hpp"

namespace sprat {
namespace {

constexpr GridSample linear_sample{.coordinates = GridSample::Coordinates::indices};

// For any number of spatial axes.
Shape output_shape(const DeformConv& op, Facts inputs) {
  require(std::ssize(inputs) == (op.masked ? 4 : 3), "DeformConv takes {} inputs here, not {}", op.masked ? 4 : 3,
          inputs.size());
  require_same_element(inputs);
  require(op.window.padding == Window::Padding::given, "DeformConv has no attribute 'auto_pad'");
  Shape shape = Conv{op.window, op.groups}.infer(inputs.first(2)).shape;
  const Dim& channels = inputs[0].shape[1];
  require(op.offset_groups >= 1 && may_equal(floor_div(channels, op.offset_groups) * op.offset_groups, channels),
          "{} channels do not divide into {} offset groups", channels, op.offset_groups);
  Shape each_tap = shape;
  each_tap[1] = Dim(op.offset_groups) * count_of(op.window.kernel);
  if (op.masked) require_shape(inputs[3], each_tap, "the mask");
  each_tap[1] = each_tap[1] * op.window.rank();
  require_shape(inputs[2], each_tap, "the offsets");
  return shape;
}

// What the taps of the output at `at`, which is [image, 0, row, column], read: [channels, taps].
CountedVector<double> samples_at(const DeformConv& op, Tensors inputs, const Extents& at) {
  const Window& window = op.window;
  const Strided x = Strided::dense(inputs[0].extents());
  const int64_t taps = count_of(window.kernel);
  const int64_t depth = x.extents[1] / op.offset_groups;
  const auto entry = [&](int input, int64_t channel) {
    return inputs[input].get<double>(Strided::dense(inputs[input].extents()).at({at[0], channel, at[2], at[3]}));
  };
  CountedVector<double> samples(x.extents[1] * taps);
  for_each_index(joined({op.offset_groups}, window.kernel), [&](const Extents& index) {
    const int64_t tap = index[1] * window.kernel[1] + index[2];
    const int64_t number = index[0] * taps + tap;
    const auto spread = [&](int axis) {
      const auto start = static_cast<double>(at[2 + axis] * window.strides[axis] - window.pads_before[axis] +
                                             index[1 + axis] * window.dilations[axis]);
      const double position = start + entry(2, 2 * number + axis);
      const int64_t size = x.extents[2 + axis];
      return inputs[0].element() == Element::f64 ? linear_sample.spread(position, size)
                                                 : linear_sample.spread(static_cast<float>(position), size);
    };
    const GridSample::Spread rows = spread(0);
    const GridSample::Spread columns = spread(1);
    const double mask = op.masked ? entry(3, number) : 1;
    for_each_index({rows.count, columns.count}, [&](const Extents& corner) {
      const double weight = mask * rows.weights[corner[0]] * columns.weights[corner[1]];
      const int64_t pixel = x.at({at[0], 0, rows.sources[corner[0]], columns.sources[corner[1]]});
      for (int64_t channel = index[0] * depth; channel < (index[0] + 1) * depth; ++channel) {
        samples[channel * taps + tap] += weight * inputs[0].get<double>(pixel + channel * x.strides[1]);
      }
    });
  });
  return samples;
}

}  // namespace

Fact DeformConv::infer(Facts inputs) const {
  require_rank(inputs[0], 4, "the input");
  return {inputs[0].element, output_shape(*this, inputs)};
}

void DeformConv::reference(Tensors inputs, const Tensor& output) const {
  if (output.count() == 0) return;
  const Strided y = Strided::dense(output.extents());
  const int64_t filters = y.extents[1];
  const int64_t depth = inputs[1].count() / filters;
  for_each_index({y.extents[0], 1, y.extents[2], y.extents[3]}, [&](const Extents& at) {
    const CountedVector<double> samples = samples_at(*this, inputs, at);
    for (int64_t filter = 0; filter < filters; ++filter) {
      const int64_t first = filter / (filters / groups) * depth;
      double sum = 0;
      for (int64_t i = 0; i < depth; ++i) sum += samples[first + i] * inputs[1].get<double>(filter * depth + i);
      output.set(y.at(at) + filter * y.strides[1], sum);
    }
  });
}

namespace {

// Where a plain convolution reads, as [outputs..., taps, axes].
Value tap_positions(Emitter& emitter, const Window& window, const Shape& outputs, Element element) {
  const int axes = window.rank();
  const Tensor taps(element, {count_of(window.kernel), axes});
  int64_t next = 0;
  for_each_index(window.kernel, [&](const Extents& tap) {
    for (int axis = 0; axis < axes; ++axis) {
      taps.set(next++, tap[axis] * window.dilations[axis] - window.pads_before[axis]);
    }
  });
  Value positions = emitter.constant(taps);
  for (int axis = 0; axis < axes; ++axis) {
    Extents step(axes, 0);
    step[axis] = window.strides[axis];
    const Value starts = along(count_up(emitter, outputs[axis]), axis, axes + 2) * constant_list(emitter, step);
    positions = positions + cast(starts, element);
  }
  return positions;
}

// The taps of each output are sampled into a row of an image, over which a plain convolution then runs.
Value sample_and_convolve(const DeformConv& op, const Values& inputs) {
  const Value x = inputs[0];
  const Value weights = inputs[1];
  std::vector<Fact> facts;
  for (const Value input : inputs) facts.push_back(input.fact());
  const Shape shape = output_shape(op, facts);
  const Shape outputs = between(shape, 2, x.rank());
  const Dim batch = x.shape()[0];
  const Dim channels = x.shape()[1];
  const int axes = op.window.rank();
  const int64_t taps = count_of(op.window.kernel);
  const int64_t parts = op.offset_groups;

  // From [batch, parts * taps * entries, outputs...] to [batch * parts, points, taps, entries].
  const auto by_point = [&](Value values, int entries) {
    return transpose(reshape(values, {batch * parts, taps, entries, outputs.count()}), {0, 3, 1, 2});
  };
  const Value positions =
      reshape(tap_positions(x.emitter(), op.window, outputs, x.element()), {outputs.count(), taps, axes});
  const Value planes = reshape(x, joined({batch * parts, floor_div(channels, parts)}, between(x.shape(), 2, x.rank())));
  Value samples = emit(linear_sample, {planes, by_point(inputs[2], axes) + positions});
  if (op.masked) samples = samples * transpose(by_point(inputs[3], 1), {0, 3, 1, 2});

  const Window row{{1, taps}, {1, 1}, {1, 1}, {0, 0}, {0, 0}};
  return reshape(emit(Conv{row, op.groups}, {reshape(samples, {batch, channels, outputs.count(), taps}),
                                             reshape(weights, {weights.shape()[0], weights.shape()[1], 1, taps})}),
                 shape);
}

Value lower_deform_conv(Arguments& call) {
  require_least_rank(call[0].fact(), 3, "the input");
  require_rank(call[1].fact(), call[0].rank(), "the weights");
  const DeformConv op{read_conv_window(call, call[1]), call.integer("group", 1), call.integer("offset_group", 1),
                      bool(call[4])};
  Values inputs{call[0], call[1], call[2]};
  if (op.masked) inputs.push_back(call[4]);
  const Value y = call[0].rank() == 4 ? emit(op, inputs) : sample_and_convolve(op, inputs);
  return call[3] ? y + per_channel(call[3], y, "the bias") : y;
}

const Registered<Lowering> lowerings{{"DeformConv", 3, 5, Work::arithmetic, lower_deform_conv}};

}  // namespace
}  // namespace sprat
