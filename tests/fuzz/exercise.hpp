// What the fuzzers do with a model file.
#pragma once

#include <cstddef>
#include <span>

namespace sprat::fuzz {

// Loads it and runs it. It may be refused with an Error; any other exception is a fault, and escapes.
void exercise(std::span<const std::byte> file);

}  // namespace sprat::fuzz
