// Decides which activations the static mode rounds to 8 bits.
#pragma once

#include "runtime/quantizer/layers.hpp"

namespace sprat::quantizer {

// Whether each layer is quantized.
using Choice = std::vector<bool>;

struct Placement {
  // Each tensor that is rounded, with the one that stands for all that share its scale.
  std::map<std::string, std::string> groups;
  // Those that every node reads rounded, so that they can pass as bytes. Only quantized layers read the others so.
  NameSet stored;
};

// A choice of fewer layers rounds no tensor that a choice of more does not.
Placement place(const Network& network, std::span<const Layer> layers, const Choice& choice, bool lean);

}  // namespace sprat::quantizer
