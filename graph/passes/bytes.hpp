// What the rules for regions of bytes ask about Quantize and Dequantize nodes.
#pragma once

#include "graph/rewriting/queries.hpp"

namespace sprat::passes {

// A tensor of uint8 that stands for floats. Both numbers are constants: the scale is positive, and neither it nor its
// reciprocal is denormal.
struct ByteCoding {
  float scale;
  uint8_t zero;
};

// Of a Quantize to uint8 in float32 or of a Dequantize from uint8, if one such scale and zero point serve all elements.
std::optional<ByteCoding> byte_coding(const Node* node);

// Whether the CPU has a kernel for this Quantize or Dequantize: it is between float32 and uint8, with one scale and one
// zero point, which may vary from run to run.
bool converts_bytes(const Node& node);

// Whether all of these zero points are known to be values of `element`, which is int8 or uint8.
bool are_levels(Value zeros, Element element);

}  // namespace sprat::passes
