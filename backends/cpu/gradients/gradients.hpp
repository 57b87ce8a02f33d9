// The algorithms for a convolution's gradients. A transposed convolution is the gradient of the input.
#pragma once

#include "backends/cpu/image.hpp"
#include "backends/cpu/kernel.hpp"

namespace sprat::cpu {

// A forward convolution y = x * weights. Two of the views hold what is known, and the third gets its gradient.
struct Convolved {
  View x;
  View weights;
  View y;
  Window window;  // With its pads given.
  int64_t groups = 1;

  WindowedImage image() const { return {x, window, y.extents}; }
  // Of one group.
  int64_t channels() const { return x.extents[1] / groups; }
  int64_t filters() const { return y.extents[1] / groups; }
  int64_t x_plane() const { return count_of(spatial(x.extents)); }
  int64_t y_plane() const { return count_of(spatial(y.extents)); }
  double flops() const {
    return 2 * static_cast<double>(y.count()) * static_cast<double>(weights.count()) / y.extents[1];
  }
};

// With enough of them to fill vectors.
inline bool has_channels_last(const View& image) {
  return image.extents[1] >= 8 && image.strides[1] == 1 && !image.is_dense();
}

// The input's gradient is dense and, unless said otherwise, row-major. The weights' gradient is dense, with its first
// axis moved to the end.

// By matrix products, with a row for each tap of each channel. The pixels of each plane of `y` must be evenly spaced.
Task unfolded_input_gradient(const Cpu& cpu, Binder& binder, const Convolved& conv);
Task unfolded_weight_gradient(const Cpu& cpu, Binder& binder, const Convolved& conv);
// This input as it lies if that suits those two, or else a copy.
View with_even_pixels(Binder& binder, int input);

// Plane by plane, for groups of few filters. The weights must be dense and row-major if they are read.
bool suits_planes(const Convolved& conv);
Task planewise_input_gradient(const Cpu& cpu, const Convolved& conv);
Task planewise_weight_gradient(const Cpu& cpu, const Convolved& conv);

// For depthwise filters. Both images are dense with their channels last, and the weights lie as their gradient does.
bool suits_pixels(const Convolved& conv);
Task pixelwise_input_gradient(const Cpu& cpu, const Convolved& conv);
Task pixelwise_weight_gradient(const Cpu& cpu, Binder& binder, const Convolved& conv);
// At stride 1, the input's gradient is a convolution of y by the flipped filters. It takes the binder's inputs and
// output.
void bind_flipped_depthwise(Binder& binder, const Cpu& cpu, Window window);

// For int32. All is dense and row-major.
Task integer_input_gradient(const Convolved& conv);

// By Winograd's algorithm, for one group of 3x3 filters at stride 1.
bool suits_winograd(const Convolved& conv);
// It takes the binder's inputs and output itself, or returns false if it would be no faster.
bool bind_winograd_input_gradient(Device& device, Binder& binder, const Convolved& conv);
bool winograd_weight_gradient_pays(const Cpu& cpu, const Convolved& conv);
// `x` and `y` are dense, with their channels last. `plain` runs in its place if they are not safe.
Task winograd_weight_gradient(const Cpu& cpu, Binder& binder, const Convolved& conv, Task plain);

}  // namespace sprat::cpu
