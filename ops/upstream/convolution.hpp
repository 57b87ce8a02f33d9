// A convolution's geometry, and the canonical operators that other systems make of it. All tensors are canonical.
#pragma once

#include "ops/named.hpp"
#include "ops/windows/window.hpp"

namespace sprat {

// As ONNX spells a window: strides, dilations, pads or auto_pad, and kernel_shape unless the kernel is empty.
Attributes window_attributes(const Window& window);

struct Convolution {
  Window window;  // Its kernel is not read: the filter gives it.
  int64_t groups = 1;

  // The window's, without kernel_shape, and group.
  Attributes attributes() const;

  // Conv and ConvTranspose.
  Value forward(Value x, Value filter) const;
  Value transposed(Value x, Value filter) const;
  // The gradients of `forward`.
  Value input_gradient(Value dy, Value filter, Value x_shape) const;
  Value filter_gradient(Value x, Value dy, Value filter_shape) const;
};

// The sum over all axes but that of the channels.
Value bias_gradient(Value dy, int channel_axis = 1);

}  // namespace sprat
