// Convolutions. A bias is an Add that follows, like any other epilogue.
#pragma once

#include "ops/core/emitter.hpp"
#include "ops/windows/window.hpp"

namespace sprat {

// (x, weights [out channels, in channels / groups, kernel...])
struct Conv {
  static constexpr std::string_view name = "Conv";
  Window window;
  int64_t groups = 1;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Conv&) const = default;
};

// (x, weights [in channels, out channels / groups, kernel...])
struct ConvTranspose {
  static constexpr std::string_view name = "ConvTranspose";
  Window window;
  int64_t groups = 1;
  Extents output_padding;
  Extents output_sizes;  // Spatial; empty unless the file fixes them.

  // The window with its pads given: input position i and tap t add to output i * stride + t * dilation - pad_before.
  // Pads may be negative, and `pads_after` has the output padding taken off.
  Window resolved(const Extents& input) const;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const ConvTranspose&) const = default;
};

// The kernel's size may be left to the weights.
Window read_conv_window(Arguments& call, Value weights);

}  // namespace sprat
