// Puts quantized layers in the place of float ones.
#pragma once

#include "runtime/quantizer/measures.hpp"

namespace sprat::quantizer {

// Only the static mode reads the calibration.
Draft rewrite(const Network& network, std::span<const Layer> layers, const Choice& choice, const Settings& settings,
              const Calibration& calibration);

}  // namespace sprat::quantizer
