// Products of a few rows with a matrix that varies. Packing that would cost more than the product, so it is read where
// it lies.
#pragma once

#include "backends/backend.hpp"
#include "backends/cpu/cpu.hpp"
#include "ops/algebra/matmul.hpp"

namespace sprat::cpu {

// Adds nothing, and returns false, unless the MatMul that is being bound is such a product.
bool add_thin_product(Binder& binder, Isa isa, const MatMul& op, const std::optional<Program>& program);

}  // namespace sprat::cpu
