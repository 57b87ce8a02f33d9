// The geometry of a sliding window, and its attributes in ONNX.
#include "ops/windows/window.hpp"

#include <algorithm>

#include "ops/lowering.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

// Keeps products of two attributes far from overflow.
constexpr int64_t largest_attribute = std::numeric_limits<int32_t>::max();

void check_attribute(const Extents& values, int rank, int64_t least, std::string_view what) {
  require(values.rank() == rank, "the input has {} spatial axes, but the {} are {}", rank, what, values);
  for (const int64_t value : values) {
    require(value >= least && value <= largest_attribute, "the {} are {}, but must lie between {} and {}", what, values,
            least, largest_attribute);
  }
}

// How many of the positions `start`, `start + step`, ... lie below `limit`.
int64_t steps_below(int64_t limit, int64_t start, int64_t step) {
  return limit > start ? (limit - start - 1) / step + 1 : 0;
}

}  // namespace

Dim Window::output_size(int axis, const Dim& input_size) const {
  const int64_t stride = strides[axis];
  if (padding != Padding::given) return ceil_div(input_size, stride);
  // How far the last window may start beyond the input's last position.
  int64_t overhang = pads_after[axis] - span(axis) + 1;
  // Rounding up adds a window that sticks out, but none that starts in the pads.
  if (round_up) overhang = std::min<int64_t>(overhang + stride - 1, 0);
  return ceil_div(input_size + pads_before[axis] + overhang, stride);
}

Window Window::resolved(const Extents& input) const {
  Window result = *this;
  if (padding == Padding::given) return result;
  result.padding = Padding::given;
  result.round_up = false;
  for (int axis = 0; axis < rank(); ++axis) {
    const int64_t size = input[axis + 2];
    const int64_t covered = (output_size(axis, size).value() - 1) * strides[axis] + span(axis);
    const int64_t total = std::max<int64_t>(covered - size, 0);
    result.pads_before[axis] = padding == Padding::same_upper ? total / 2 : total - total / 2;
    result.pads_after[axis] = total - result.pads_before[axis];
  }
  return result;
}

void Window::check(const Fact& input) const {
  require_least_rank(input, 3, "the input");
  const int axes = input.rank() - 2;
  check_attribute(kernel, axes, 1, "kernel sizes");
  count_of(kernel);  // Throws if the number of taps overflows.
  check_attribute(strides, axes, 1, "strides");
  check_attribute(dilations, axes, 1, "dilations");
  check_attribute(pads_before, axes, 0, "pads before");
  check_attribute(pads_after, axes, 0, "pads after");
}

Shape Window::output_shape(const Fact& input, const Dim& channels) const {
  check(input);
  Shape shape{input.shape[0], channels};
  for (int axis = 0; axis < rank(); ++axis) {
    const Dim& size = input.shape[axis + 2];
    shape.push_back(output_size(axis, size));
    require(may_be_size(shape.back() - (may_equal(size, 0) ? 0 : 1)),
            "the window spans {} positions, but axis {} has only {}, with pads of {} and {}", span(axis), axis + 2,
            size, pads_before[axis], pads_after[axis]);
  }
  return shape;
}

Window::Overlap Window::overlap(const Extents& output_position, const Extents& input_sizes) const {
  Overlap result{Strided::dense(input_sizes), Strided::dense(kernel)};
  for (int axis = 0; axis < rank(); ++axis) {
    const int64_t start = output_position[axis] * strides[axis] - pads_before[axis];
    const int64_t first = std::min(kernel[axis], steps_below(0, start, dilations[axis]));
    const int64_t count = std::min(kernel[axis], steps_below(input_sizes[axis], start, dilations[axis])) - first;
    result.input = result.input.sliced(axis, count > 0 ? start + first * dilations[axis] : 0, count, dilations[axis]);
    result.kernel = result.kernel.sliced(axis, first, count);
  }
  return result;
}

Shape require_windows(const Window& window, const Fact& input) {
  window.check(input);
  Shape shape = window.output_shape(input, input.shape[1]);
  require(std::none_of(shape.begin() + 2, shape.end(), [](const Dim& size) { return size == 0; }),
          "the input is {}, on which no window fits", input);
  return shape;
}

Extents fixed_kernel(const Shape& sizes) {
  if (!sizes.is_known()) fail(ErrorCode::unsupported, "the kernel has the free size {}, but must be fixed", sizes);
  return sizes.extents();
}

Window read_window(Arguments& call, Extents kernel) {
  enum class AutoPad : uint8_t { not_set, same_upper, same_lower, valid };
  const int rank = kernel.rank();
  const auto auto_pad = call.choice<AutoPad>("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
  Extents pads = call.integers("pads", Extents(2 * rank, 0));
  require(pads.rank() == 2 * rank, "the kernel has {} axes, so needs {} pads, not {}", rank, 2 * rank, pads);
  // Some exporters write pads beside auto_pad, which wins.
  if (auto_pad != AutoPad::not_set) pads.assign(2 * rank, 0);
  return {.kernel = std::move(kernel),
          .strides = call.integers("strides", Extents(rank, 1)),
          .dilations = call.integers("dilations", Extents(rank, 1)),
          .pads_before = between(pads, 0, rank),
          .pads_after = between(pads, rank, 2 * rank),
          .padding = auto_pad == AutoPad::valid ? Window::Padding::given : static_cast<Window::Padding>(auto_pad),
          // ONNX's formulas for auto_pad give the same size with and without ceil_mode.
          .round_up = call.flag("ceil_mode") && auto_pad == AutoPad::not_set};
}

Window read_own_window(Arguments& call, Extents kernel) {
  require(kernel.rank() >= 1 && kernel.rank() <= 3, "the kernel is {}, but must have one to three axes", kernel);
  require(!call.has("ceil_mode"), "there is no attribute 'ceil_mode'");
  require(!call.has("pads") || call.string("auto_pad", "NOTSET") == "NOTSET",
          "'pads' and 'auto_pad' are both given, but only one may be");
  return read_window(call, std::move(kernel));
}

}  // namespace sprat
