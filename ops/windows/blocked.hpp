// Images whose channels are cut into blocks: [batch, blocks, height, width, lanes]. Channel c is lane c % lanes of
// block c / lanes. NCHW has 1 lane, NCHW4 has 4 and NC1HWC0 has 16. What a last block's spare lanes hold reaches no
// channel.
#pragma once

#include "ops/windows/conv.hpp"

namespace sprat {

// Joins plain and blocked images along their channels, into a plain or a blocked one with zeros in its spare lanes.
struct Reblock {
  Extents channels;   // Of each input.
  int64_t lanes = 0;  // Of the output; 0 makes it plain.

  std::string_view name() const;
  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Reblock&) const = default;
};

// (blocked image, Conv's weights). The output has the input's lanes, and zeros in the spare ones.
struct BlockedConv {
  static constexpr std::string_view name = "BlockedConv";
  Conv conv;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const BlockedConv&) const = default;
};

}  // namespace sprat
