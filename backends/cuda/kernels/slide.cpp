#include "backends/cuda/kernels/slide.hpp"

#include "backends/cuda/command.hpp"

namespace sprat::cuda {

bool is_countable(const Window& window) {
  constexpr int64_t farthest = 1 << 16;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const std::array reaches{window.span(axis), window.strides[axis], window.pads_before[axis],
                             window.pads_after[axis]};
    if (std::ranges::max(reaches) > farthest) return false;
  }
  return true;
}

Slide slide_of(const Window& window, const Strided& input, int axis) {
  if (axis < 0) return {.size = 1, .taps = 1, .stride = 1, .dilation = divisor(1)};
  const Window given = window.resolved(input.extents);
  const int64_t size = input.extents[2 + axis];
  return {.size = static_cast<int>(size),
          .pitch = size > 1 ? static_cast<int>(input.strides[2 + axis]) : 0,
          .taps = static_cast<int>(given.kernel[axis]),
          .stride = static_cast<int>(given.strides[axis]),
          .dilation = divisor(given.dilations[axis]),
          .pad_before = static_cast<int>(given.pads_before[axis]),
          .pad_after = static_cast<int>(given.pads_after[axis])};
}

int unrolled_taps(const Window& window, const Slide& slide) {
  constexpr int64_t most_taps = 49;
  return count_of(window.kernel) <= most_taps ? slide.taps : 0;
}

}  // namespace sprat::cuda
