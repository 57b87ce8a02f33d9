// A window, as the kernels that slide it take it.
#pragma once

#include "backends/cuda/device/slide.hpp"
#include "ops/windows/window.hpp"

namespace sprat::cuda {

// Whether positions near the input are sure to fit an int.
bool is_countable(const Window& window);

// Along a spatial axis. Those before the first have one position.
Slide slide_of(const Window& window, const Strided& input, int axis);

// The template argument of `for_each_tap`: the slide's taps, unless the window is too large for straight code.
int unrolled_taps(const Window& window, const Slide& slide);

}  // namespace sprat::cuda
