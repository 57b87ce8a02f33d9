// Transposed convolution with channels last, as one ordinary convolution for each phase of the strides.
//
// The outputs of a phase lie one stride apart, and are all reached by the same few taps, so no product is wasted.
#pragma once

#include "backends/cpu/kernel.hpp"
#include "ops/windows/conv.hpp"

namespace sprat::cpu {

bool suits_phases(const ConvTranspose& conv, int64_t channels_a_group);

// For constant weights, which it packs.
Step phases_step(const Problem& problem, Device& device);
// For weights that are read in each run. It takes the binder's inputs and output itself.
void bind_phases(Binder& binder, const Cpu& cpu, const ConvTranspose& conv);

}  // namespace sprat::cpu
