// A convolution with weights of its own for each tile of the output.
#pragma once

#include "ops/core/emitter.hpp"
#include "ops/windows/window.hpp"

namespace sprat {

// (x [batch, channels, height, width],
//  weights [groups, tiles down, tiles across, channels of a group, kernel..., filters of a group])
// gives [batch, filters, tiles down, rows of a tile, tiles across, columns of a tile]. With those axes apart, a kernel
// may ask for the output tile by tile.
struct LocalConv {
  static constexpr std::string_view name = "LocalConv";
  Window window;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const LocalConv&) const = default;
};

}  // namespace sprat
