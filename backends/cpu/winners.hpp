// MaxPoolGrad on tensors that are made of planes, without turning them into tiles.
#pragma once

#include "backends/cpu/cells.hpp"
#include "backends/cpu/image.hpp"

namespace sprat::cpu {

// `axes` has the cells of `slides`, and `partitions` is as in CellRule. Empty unless the windows suit it.
std::optional<Task> winners_task(Isa isa, bool partitions, const std::array<Slide, 3>& slides, const CellAxes& axes,
                                 const CellPooler::Operands& operands);

}  // namespace sprat::cpu
