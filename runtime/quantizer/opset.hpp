// Brings an old model up to opset 13, the first in which each channel can have a scale.
#pragma once

#include "runtime/quantizer/network.hpp"

namespace sprat::quantizer {

// Throws if the model has an operator whose old form has no match there.
Draft with_opset_13(Draft draft);

}  // namespace sprat::quantizer
