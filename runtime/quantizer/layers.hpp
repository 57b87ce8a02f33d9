// The nodes whose weights can be quantized.
#pragma once

#include "runtime/quantizer/network.hpp"
#include "runtime/quantizer/quantizer.hpp"

namespace sprat::quantizer {

// A row for each output channel.
struct Matrix {
  int64_t rows = 0;
  int64_t depth = 0;
  std::vector<float> values;

  std::span<const float> row(int64_t index) const { return std::span(values).subspan(index * depth, depth); }
};

// A Conv, MatMul or Gemm, with the nodes after it that scale and shift each channel; or a Gather from a large table.
struct Layer {
  const proto::Node* node = nullptr;
  std::vector<const proto::Node*> folded;
  std::string input;
  std::string output;  // Of the last folded node.

  std::string weights_name;
  Tensor weights;
  bool has_channels_last = false;  // In `weights`.
  std::vector<float> factors;      // Of each channel's weights.
  std::vector<float> bias;         // Empty if there is none.

  bool is_conv() const { return node->op_type() == "Conv"; }
  bool is_table() const { return node->op_type() == "Gather"; }
  int64_t channels() const { return std::ssize(factors); }
  // With the factors applied. Throws if a weight is not finite.
  Matrix matrix() const;
};

// Those of the main graph that the mode can quantize, in the network's order.
std::vector<Layer> find_layers(const Network& network, Mode mode);

}  // namespace sprat::quantizer
