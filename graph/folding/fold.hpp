// Computing a node's output before any run: from constants, or as expressions in sizes.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ops/core/op.hpp"

namespace sprat {

// While a graph is built, constants that a pass could avoid are left alone. Once the passes have run, they are made.
enum class Folding : uint8_t { cheap, thorough };

// The output, whose fact is `output`. No tensor unless the inputs are constant and it is worth its time and memory.
Tensor fold(const Op& op, Facts inputs, const Fact& output, Folding effort);

// Computes a matrix product far sooner than its reference would.
using Multiplier = std::function<Tensor(const Op& product, Tensors inputs)>;

// As `fold`, for the products of constants that it finds too long.
Tensor fold_product(const Op& op, Facts inputs, const Fact& output, const Multiplier& multiply);

// The contents of a small integer or bool output, if they provably follow from those of the inputs.
std::optional<std::vector<Dim>> follow_contents(const Op& op, Facts inputs, const Fact& output);

}  // namespace sprat
