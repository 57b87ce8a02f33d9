// A convolution whose taps are moved by offsets, and read between pixels.
#pragma once

#include "ops/core/emitter.hpp"
#include "ops/windows/window.hpp"

namespace sprat {

// (x, weights as for Conv, offsets [batch, offset groups * taps * 2, outputs...][, mask [batch, offset groups * taps,
// outputs...]]), on images. An offset is (down, across). Pixels beyond the input are 0.
struct DeformConv {
  static constexpr std::string_view name = "DeformConv";
  Window window;  // Its pads are given.
  int64_t groups = 1;
  int64_t offset_groups = 1;
  bool masked = false;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const DeformConv&) const = default;
};

}  // namespace sprat
