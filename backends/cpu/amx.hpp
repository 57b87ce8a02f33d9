// Products in bf16 on AMX's tiles, through oneDNN's matrix product. It reads our panels where they lie, so weights are
// packed once, whichever way a size is multiplied.
#pragma once

#include "backends/cpu/gemm.hpp"

namespace sprat::cpu {

// Whether the processor has the tiles, and the product can keep them busy.
bool suits_amx(const Cpu& cpu, const GemmRows& left, const Panels& right);

// As `add_product`.
void add_amx_product(Binder& binder, std::string_view kernel, const Cpu& cpu, std::unique_ptr<const GemmRows> left,
                     const PackedMatrices& right, const std::optional<Program>& program, const Extents& output_order);

}  // namespace sprat::cpu
