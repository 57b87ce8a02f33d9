// The sliding window of convolutions and pools. Their tensors are [batch, channels, spatial axes...].
#pragma once

#include "ops/core/fact.hpp"

namespace sprat {

class Arguments;

// Each member has one entry for each spatial axis.
struct Window {
  // Under `same_*` the pads follow from the input's size; an odd one out goes to the upper or the lower end.
  enum class Padding : uint8_t { given, same_upper, same_lower };

  Extents kernel;
  Extents strides;
  Extents dilations;
  Extents pads_before;
  Extents pads_after;
  Padding padding = Padding::given;
  bool round_up = false;  // ONNX's ceil_mode.

  int rank() const { return kernel.rank(); }
  // The input positions from a window's first tap to its last.
  int64_t span(int axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  Dim output_size(int axis, const Dim& input_size) const;
  // The same window with its pads given, for an input of these extents (batch and channels included).
  Window resolved(const Extents& input) const;

  // Throws unless the members are in range, and fit the input's rank.
  void check(const Fact& input) const;
  // Checks the window too.
  Shape output_shape(const Fact& input, const Dim& channels) const;

  // The taps of one window that fall inside the input: where they lie in one plane of it, and in the kernel.
  struct Overlap {
    Strided input;
    Strided kernel;
  };
  // The pads must be given. Both arguments have the spatial axes only.
  Overlap overlap(const Extents& output_position, const Extents& input_sizes) const;

  bool operator==(const Window&) const = default;
};

// All but the batch and the channels.
inline Extents spatial(const Extents& extents) { return Extents(extents.begin() + 2, extents.end()); }

inline Window with_kernel(Window window, Extents kernel) {
  window.kernel = std::move(kernel);
  return window;
}

// `Window::output_shape` with the input's channels. It also throws if a spatial axis of the output is empty.
Shape require_windows(const Window& window, const Fact& input);
// A kernel's sizes, as the weights give them. Throws if one is free.
Extents fixed_kernel(const Shape& sizes);

// Reads the attributes that ONNX's convolutions and pools share.
Window read_window(Arguments& call, Extents kernel);
// The same for sprat's own operators, which have one to three spatial axes, no ceil_mode, and no pads beside auto_pad.
Window read_own_window(Arguments& call, Extents kernel);

}  // namespace sprat
