// The contents of sliding windows, laid side by side, and added back into an image.
#pragma once

#include "ops/core/emitter.hpp"
#include "ops/windows/window.hpp"

namespace sprat {

// [batch, channels, spatial axes...] as [batch, channels, kernel..., windows...]. The window has no pads, so this is a
// view whose strides overlap. Im2Col is a Pad and then this.
struct Unfold {
  static constexpr std::string_view name = "Unfold";
  Window window;

  // Where the output lies, in the memory of an input that lies so.
  Strided view_of(const Strided& input) const;

  Fact infer(Facts inputs) const;
  Moves moves(Facts inputs, std::span<const Strided> from, const Strided& to) const;
  bool operator==(const Unfold&) const = default;
};

// (columns [batch, channels * taps, windows], the image's spatial sizes, the kernel's sizes)
struct Col2Im {
  static constexpr std::string_view name = "Col2Im";
  static constexpr InputSet shaping = InputSet::from(1);
  Window window;  // Its kernel is not read.

  // The window with its kernel and its pads given, for concrete facts.
  Window resolved(Facts inputs) const;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Col2Im&) const = default;
};

}  // namespace sprat
