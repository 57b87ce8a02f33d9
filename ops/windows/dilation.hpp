// Grey-scale morphological dilation.
#pragma once

#include "ops/core/emitter.hpp"
#include "ops/windows/window.hpp"

namespace sprat {

// (x [batch, channels, height, width], weights [channels, kernel...]) gives the largest x + weight of each window.
struct Dilation {
  static constexpr std::string_view name = "Dilation2D";
  Window window;
  double lowest = 0;  // For a window that lies wholly in the pads. It depends on the type that the file has.

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Dilation&) const = default;
};

}  // namespace sprat
