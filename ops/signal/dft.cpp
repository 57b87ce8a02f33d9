// DFT and STFT: their shape rules, reference and lowerings.
#include "ops/signal/dft.hpp"

#include "ops/lowering.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/signal/size.hpp"

namespace sprat {
namespace {

constexpr int64_t longest_transform = int64_t{1} << 27;

std::optional<int> read_axis(Facts inputs) {
  const List list(inputs[1], "the axis");
  list.require_length(1);
  const std::optional<Extents> axes = list.axes(inputs[0].rank());
  if (!axes) return {};
  require(axes->front() != inputs[0].rank() - 1, "the axis must not be the last, which holds the parts of a number");
  return static_cast<int>(axes->front());
}

Dim length_of(const Dft& op, Facts inputs, int axis) {
  if (inputs.size() > 2) return read_size(inputs[2], "the length");
  const Dim& given = inputs[0].shape[axis];
  const Dim length = op.inverse && op.one_sided ? 2 * (given - 1) : given;
  require(may_be_size(length - 1), "axis {} has {} points, which is too few to transform", axis, given);
  return length;
}

}  // namespace

Fact Dft::infer(Facts inputs) const {
  const Fact& x = inputs[0];
  require_float(x);
  require_least_rank(x, 2, "the input");
  require(may_equal(x.dim(-1), 1) || may_equal(x.dim(-1), 2), "the last axis has size {}, but must have 1 or 2",
          x.dim(-1));
  const std::optional<int> axis = read_axis(inputs);
  Fact result{x.element, axis ? x.shape : unknown_shape(x.rank())};
  result.shape.back() = inverse && one_sided ? 1 : 2;
  if (!axis) return result;
  const Dim length = length_of(*this, inputs, *axis);
  if (length.is_known() && length.value() > longest_transform) {
    fail(ErrorCode::too_large, "the length is {}, but may be at most {}", length, longest_transform);
  }
  result.shape[*axis] = one_sided && !inverse ? floor_div(length, 2) + 1 : length;
  return result;
}

void Dft::reference(Tensors inputs, const Tensor& output) const {
  if (output.count() == 0) return;
  const DftPlan<double> plan(*this, facts_of(inputs), output.extents());
  const Tensor from = evaluate(Cast{Element::f64}, inputs.first(1));
  const Tensor to(Element::f64, output.extents());
  CountedVector<DftPlan<double>::Point> room(plan.room());
  for (int64_t group = 0; group < plan.groups(); ++group) {
    plan.run(group, from.data<double>(), to.data<double>(), room.data());
  }
  Cast{output.element()}.reference(std::array{to}, output);
}

template <class Real>
DftPlan<Real>::DftPlan(const Dft& op, Facts inputs, const Extents& output)
    : op_(op), length_(length_of(op, inputs, read_axis(inputs).value()).value()), fourier_(length_) {
  const int axis = read_axis(inputs).value();
  const int64_t inner = count_of(between(output, axis + 1, output.rank() - 1));
  from_ = {inputs[0].dim(axis).value(), inner, inputs[0].dim(-1).value()};
  to_ = {output[axis], inner, output.back()};
  signals_ = count_of(between(output, 0, axis)) * inner;
}

// The inverse transform is the forward one between two conjugations.
template <class Real>
void DftPlan<Real>::run(int64_t group, const Real* from, Real* to, Point* room) const {
  const int64_t first = group * Fourier<Real>::width;
  const int64_t lanes = std::min<int64_t>(Fourier<Real>::width, signals_ - first);
  const Real sign = op_.inverse ? -1 : 1;
  const int64_t stored = op_.inverse && op_.one_sided ? length_ / 2 + 1 : length_;
  std::fill_n(room, stored, Point{});
  for (int64_t lane = 0; lane < lanes; ++lane) {
    const Real* point = from + from_.start(first + lane);
    for (int64_t k = 0, end = std::min(stored, from_.points); k < end; ++k, point += from_.step()) {
      room[k].re[lane] = point[0];
      if (from_.parts == 2) room[k].im[lane] = sign * point[1];
    }
  }
  for (int64_t k = stored; k < length_; ++k) room[k] = room[length_ - k].conjugate();

  const Point* result = fourier_.transform(room);
  const Real scale = op_.inverse ? 1 / static_cast<Real>(length_) : 1;
  for (int64_t lane = 0; lane < lanes; ++lane) {
    Real* point = to + to_.start(first + lane);
    for (int64_t k = 0; k < to_.points; ++k, point += to_.step()) {
      point[0] = scale * result[k].re[lane];
      if (to_.parts == 2) point[1] = sign * scale * result[k].im[lane];
    }
  }
}

template class DftPlan<float>;
template class DftPlan<double>;

namespace {

// (signal [batch, time, parts], step, length) gives the frames [batch, frames, length, parts], which may overlap.
struct Frames {
  static constexpr std::string_view name = "Frames";
  static constexpr InputSet shaping = InputSet::from(1);

  Fact infer(Facts inputs) const {
    const Shape& signal = inputs[0].shape;
    const Dim step = read_size(inputs[1], "the frame step");
    const Dim length = read_size(inputs[2], "the frame length");
    require(may_be_size(signal[1] - length), "the signal has {} samples, but a frame has {}", signal[1], length);
    return {inputs[0].element, {signal[0], floor_div(signal[1] - length, step) + 1, length, signal[2]}};
  }

  Moves moves(Facts inputs, std::span<const Strided> from, const Strided& to) const {
    const Extents& strides = from[0].strides;
    const int64_t step = to.extents[1] > 1 ? read_size(inputs[1], "the frame step").value() : 0;
    return {{0, {to.extents, {strides[0], step * strides[1], strides[1], strides[2]}, from[0].offset}, to}};
  }

  bool operator==(const Frames&) const = default;
};

Value lower_dft(Arguments& call) {
  Value axis = call[2];
  require(call.version() >= 20 || !axis, "before opset 20, the axis of DFT is an attribute, not an input");
  if (!axis) axis = constant_list(call.emitter(), {call.version() < 20 ? call.integer("axis", 1) : -2});
  Values inputs{call[0], axis};
  if (call[1]) inputs.push_back(call[1]);
  return emit(Dft{call.flag("inverse"), call.flag("onesided")}, inputs);
}

Value lower_stft(Arguments& call) {
  const Value window = call[2];
  require_rank(call[0].fact(), 3, "the signal");
  if (window) require_rank(window.fact(), 1, "the window");
  const Value length = call[3] ? call[3] : call.emitter().sizes({window ? window.shape()[0] : call[0].shape()[1]});
  Value frames = emit(Frames{}, {call[0], call[1], length});
  if (window) {
    const Dim& size = frames.shape()[2];
    require(may_equal(window.shape()[0], size), "the window has {} samples, but a frame has {}", window.shape()[0],
            size);
    frames = frames * reshape(window, {size, 1});
  }
  return emit(Dft{.one_sided = call.flag("onesided", true)}, {frames, constant_list(call.emitter(), {2})});
}

const Registered<Lowering> lowerings{
    {"DFT", 1, 3, Work::arithmetic, lower_dft},
    {"STFT", 2, 4, Work::arithmetic, lower_stft},
};

}  // namespace
}  // namespace sprat
