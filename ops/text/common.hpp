// What the operators on strings share.
#pragma once

#include "ops/lowering.hpp"

namespace sprat {

void require_strings(const Fact& input);

// Emits a procedure that has one output.
Value emit_procedure(std::string name, Values inputs, std::function<Fact(Facts)> infer,
                     std::function<Tensor(Tensors)> run);

}  // namespace sprat
